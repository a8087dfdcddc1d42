"""Why a source, or a part of one, was skipped."""

from ....core import Phrase

MISSING = Phrase("there is no such file or folder", "没有这个文件或文件夹")
FORBIDDEN = Phrase("it is outside the folders that may be read", "它不在允许读取的文件夹内")
NOT_OPENED = Phrase("it could not be opened ({cause})", "无法打开（{cause}）")
NOT_A_FILE = Phrase("it is a pipe, socket or device", "它是管道、套接字或设备，不是文件")
NO_FILES = Phrase("the folder holds no files", "文件夹里没有文件")
UNSUPPORTED = Phrase(
    "only Markdown, text, HTML, PDF, DOCX, XLSX, PPTX, CSV and JSON are read",
    "只能读取 Markdown、文本、HTML、PDF、DOCX、XLSX、PPTX、CSV 和 JSON",
)
SAVE_AS = Phrase(
    "{old} files are not read; save it as {new}", "无法读取 {old} 文件，请另存为 {new}"
)
TOO_LARGE = Phrase("it is larger than {megabytes} MB", "它超过了 {megabytes} MB")
TOO_MUCH_TEXT = Phrase(
    "it holds more than {most:,} characters of text", "它的文字超过了 {most:,} 个字符"
)
TOO_MANY = Phrase(
    "only the first {most:,} files and folders were looked at", "只查看了前 {most:,} 个文件和文件夹"
)
TOO_MANY_PAGES = Phrase(
    "only {most} URLs are fetched for a report", "每份报告最多获取 {most} 个网址"
)
FULL = Phrase(
    "the report already has as much source text as it can use ({most:,} characters)",
    "报告的资料已达上限（{most:,} 个字符）",
)
IN_PART = Phrase("{name} (in part)", "{name}（部分内容）")
AND_MORE = Phrase("…: {count:,} more were skipped", "…: 另有 {count:,} 项被跳过")
EMPTY = Phrase("it has no text", "其中没有文字")
NOT_TEXT = Phrase(
    "it is not text in a known encoding; save it as UTF-8", "无法识别文字编码，请另存为 UTF-8"
)
BAD_TABLE = Phrase("line {line} is not valid CSV", "第 {line} 行不是有效的 CSV")
BAD_JSON = Phrase("line {line} is not valid JSON", "第 {line} 行不是有效的 JSON")
TOO_DEEP = Phrase("it is nested too deeply", "它的嵌套层数过多")
TOO_MANY_CELLS = Phrase(
    "it has a table of more than {most:,} cells", "其中有表格超过了 {most:,} 个单元格"
)
TOO_MUCH_MEMORY = Phrase("reading it needs too much memory", "读取它所需的内存过多")
SCANNED = Phrase(
    "it has no text layer (a scan?); run OCR on it first", "它没有文字层（扫描件？），请先做 OCR"
)
PARTLY_SCANNED = Phrase(
    "pages that are only pictures were left out: {pages}", "以下页面只有图片，已略过：{pages}"
)
UNCLEAR_TABLES = Phrase(
    "the columns of a table could not be made out, so it was read as text, on pages: {pages}",
    "以下页面有表格无法分清各列，已按普通文字读取：{pages}",
)
PLAIN_PAGES = Phrase(
    "it is so long that from page {page} on, tables and superscripts were read as ordinary text",
    "文件过长，从第 {page} 页起，表格和上标已按普通文字读取",
)
PICTURE_SLIDES = Phrase(
    "slides that are only pictures were left out: {slides}",
    "以下幻灯片只有图片，已略过：{slides}",
)
HIDDEN_SLIDES = Phrase("hidden slides were left out: {slides}", "已略过隐藏的幻灯片：{slides}")
HIDDEN_SHEETS = Phrase("hidden sheets were left out: {sheets}", "已略过隐藏的工作表：{sheets}")
HIDDEN_CELLS = Phrase(
    "hidden rows or columns were left out of: {sheets}", "已略过以下工作表中隐藏的行或列：{sheets}"
)
NO_VALUES = Phrase(
    "formulas without a saved value were left out (recalculate and save the file): {cells}",
    "已略过没有保存计算结果的公式（请重新计算并保存文件）：{cells}",
)
PICTURES = Phrase("pictures were not read: {count}", "有 {count} 张图片未读取")
OBJECTS = Phrase(
    "charts, diagrams or embedded objects were not read: {count}",
    "有 {count} 个图表、图示或嵌入对象未读取",
)
ENCRYPTED = Phrase("it is protected by a password", "它有密码保护")
LOCKED_OR_OLD = Phrase(
    "it is protected by a password, or in the old {old} format",
    "它有密码保护，或是旧的 {old} 格式",
)
DAMAGED = Phrase("it is damaged, or not a valid {kind} file", "文件已损坏，或不是 {kind} 文件")
INFLATES = Phrase("it unpacks to more than {megabytes} MB", "它解压后超过 {megabytes} MB")
CRASHED = Phrase("it crashed the reader", "它导致读取程序崩溃")
TOO_SLOW = Phrase("reading it took more than {seconds} s", "读取时间超过了 {seconds} 秒")
NEEDS_EXTRA = Phrase(
    "to read {kind} files, run: {command}", "要读取 {kind} 文件，请运行：{command}"
)
BAD_URL = Phrase("it is not a valid http or https URL", "它不是有效的 http 或 https 网址")
PRIVATE = Phrase(
    "{host} is not a public address; to allow it, add it to privateHosts",
    "{host} 不是公网地址；如需允许，请把它加入 privateHosts",
)
UNREACHABLE = Phrase("{host} could not be reached ({cause})", "无法连接 {host}（{cause}）")
REFUSED = Phrase("the server answered HTTP {status}", "服务器返回了 HTTP {status}")
REDIRECTS = Phrase("it redirects more than {most} times", "它的重定向超过了 {most} 次")
NO_SEARCH = Phrase("no web search is configured", "没有配置网络搜索")
SEARCH_KEY = Phrase("{provider} refused the apiKey", "{provider} 拒绝了 apiKey")
SEARCH_SPENT = Phrase(
    "{provider} refused the apiKey, which has reached its usage limit",
    "{provider} 拒绝了 apiKey，因为它的用量已达上限",
)
SEARCH_FORMAT = Phrase(
    "SearXNG answered 403; add json to search.formats in its settings.yml",
    "SearXNG 返回了 403；请在它的 settings.yml 的 search.formats 中加入 json",
)
SEARCH_GARBLED = Phrase("{provider} did not answer with results", "{provider} 返回的不是搜索结果")
