"""The fixed texts in and about a report, in English and Chinese."""

from ...core import Phrase

# Progress notes.
READING = Phrase("Reading the sources ({count}).", "正在读取资料（{count} 项）。")
READING_SHORT = Phrase("Reading the sources", "正在读取资料")
PLANNING = Phrase("Planning the outline: {topic}", "正在规划大纲：{topic}")
PLANNING_SHORT = Phrase("Planning the outline", "正在规划大纲")
WRITING = Phrase("Writing section {number}: {title}", "开始写第 {number} 章：{title}")
SEARCHING = Phrase(
    "Section {number} needs more evidence; searching.", "第 {number} 章资料不足，正在补充搜索。"
)
REWRITING = Phrase(
    "Section {number}, rewrite {count}: {reason}", "第 {number} 章第 {count} 次重写：{reason}"
)
FAILED_CHECKS = Phrase("faults found by checking it: {count}", "核对发现 {count} 处问题")
LOW_SCORE = Phrase("its score is too low", "评分未达标")
RELOADED = Phrase(
    "The gateway was reloaded. Report {id} is saved; resume it to see the rest.",
    "网关已重新加载。报告 {id} 已保存，恢复它即可查看后续内容。",
)
PASSED = Phrase("Section {number} passed ({score:.2f}).", "第 {number} 章通过评估（{score:.2f}）。")
KEPT_BEST = Phrase(
    "Section {number} did not pass; keeping its best draft.",
    "第 {number} 章未通过评估，保留最好的一稿。",
)
SECTION_FAILED = Phrase("Section {number} met a fault: {cause}", "第 {number} 章出错：{cause}")
INTERPRETING = Phrase("Working out what you would like.", "正在理解您的意见。")
EDITING = Phrase("Changing section {number}: {title}", "正在修改第 {number} 章：{title}")
ASSEMBLING = Phrase("Putting the report together.", "正在整合报告。")
SKIPPING = Phrase("Skipping section {number}: {title}", "跳过第 {number} 章：{title}")

# Questions, and the options that answer them without a model.
OUTLINE_READY = Phrase(
    "That is the outline. Shall I start, or what would you change?",
    "大纲如上。开始写作，还是需要调整？",
)
GO_ON = Phrase("Shall I go on writing?", "继续自动写作吗？")
ALL_WRITTEN = Phrase("The sections are written. What next?", "报告主体已完成。接下来做什么？")
TRY_AGAIN = Phrase("Shall I try again?", "要再试一次吗？")
WAITING = Phrase("All right. I will wait.", "好的，等您的指示。")
WHAT_TO_CHANGE = Phrase(
    'Tell me what to change, such as "section 2 is too long" or "add a section on costs".',
    "请告诉我要改什么，比如“第二章太长了”或“增加一章讲成本”。",
)
REALLY_REMOVE = Phrase("Remove all of this? {titles}", "要整章删除吗？{titles}")
NOT_READ = Phrase("These could not be read:", "以下资料无法读取：")
ADD_OR_GO_ON = Phrase(
    "You can add other sources. Or shall I go on without these?",
    "您可以添加其他资料。还是不用这些资料，继续？",
)
GO_WITHOUT = Phrase("Go on without them", "不用这些资料，继续")
START = Phrase("Confirm, start writing", "确认，开始写作")
CHANGE_OUTLINE = Phrase("Change the outline", "修改大纲")
CONTINUE = Phrase("Continue", "继续")
EDIT_AGAIN = Phrase("Change something", "再修改")
SKIP = Phrase("Next section", "跳到下一章")
EXPORT_NOW = Phrase("Export", "导出当前")
EXPORT = Phrase("Export the report", "生成完整文件")
CHANGE_SOMETHING = Phrase("Change something", "继续调整")
SAVE = Phrase("Save for later", "保存草稿稍后继续")

# Answers.
PAUSED = Phrase("Paused. The text so far is kept.", "已暂停，已写的内容都保留着。")
EDITED = Phrase(
    "Section {number} ({title}) is changed. You can undo that.",
    "第 {number} 章（{title}）已修改，可以“撤销”。",
)
OUTLINE_CHANGED = Phrase("Changed in the outline: {titles}", "大纲中已调整：{titles}")
NOTED = Phrase(
    "Noted for section {number} ({title}), which is still to be written.",
    "第 {number} 章（{title}）还没写，已记下这个要求。",
)
REMOVED = Phrase("Removed {titles}. You can undo that.", "已删除 {titles}，可以“撤销”。")
KEPT = Phrase("Nothing was removed.", "没有删除任何内容。")
UNDONE = Phrase("The last change is undone.", "已撤销上一次修改。")
RESTORED = Phrase("Restored: {titles}", "已恢复：{titles}")
SAVED = Phrase(
    "Saved. `/report resume {id}` takes it up again.", "已保存。用 `/report resume {id}` 继续。"
)
NOTHING_TO_UNDO = Phrase("There is nothing to undo.", "没有可以撤销的修改。")
NOTHING_TO_EXPORT = Phrase("Nothing is written yet.", "还没有写任何内容。")
NO_SUCH_SECTION = Phrase(
    "There is no section {number}; there are {count}.", "没有第 {number} 章，一共 {count} 章。"
)
TOO_MANY_SECTIONS = Phrase("A report has at most {count} sections.", "一份报告最多 {count} 章。")
LAST_SECTION = Phrase("A report needs at least one section.", "报告至少要有一章。")
NOT_UNDERSTOOD = Phrase(
    "Nothing was changed, because the model failed: {cause}", "模型出错，没有做任何修改：{cause}"
)
NO_OUTLINE = Phrase("The outline could not be made: {cause}", "未能生成大纲：{cause}")
NOTHING_WRITTEN = Phrase("No section could be written: {cause}", "所有章节都未能写出：{cause}")
NO_SOURCES = Phrase(
    "None of the sources could be read, so nothing was written. {causes}",
    "所有资料都无法读取，因此尚未开始写作。{causes}",
)
ADD_OR_RESUME = Phrase(
    "Add other sources, or resume the report to go on without these.",
    "请添加其他资料；直接恢复这份报告，则不用这些资料继续写。",
)
INCOMPLETE = Phrase("This report is unfinished.", "本报告尚未完成。")
SECTIONS_UNWRITTEN = Phrase("Sections not written: {numbers}.", "未写完的章节：{numbers}。")
SECTIONS_UNJUDGED = Phrase("Sections not evaluated: {numbers}.", "未评估的章节：{numbers}。")
BECAUSE = Phrase("Cause: {cause}", "原因：{cause}")
# The gateway words a failed model call in English.
MODEL_FAILED = {
    "unreachable": Phrase("{detail}", "模型调用失败（{detail}）"),
    "timeout": Phrase("{detail}", "模型响应超时（{detail}）"),
    "malformed": Phrase("{detail}", "模型的回答无法使用（{detail}）"),
}
PROVIDER_FAILED = Phrase("the model's provider answered with an error", "模型服务返回了错误")
INTERNAL_ERROR = Phrase(
    "An internal error stopped the report; the log has details.", "内部错误，详情见日志。"
)
TOO_BUSY = Phrase(
    "{count} reports are being written; try again later.", "已有 {count} 份报告在写，请稍后再试。"
)
WAITS_FOR_YOU = Phrase(
    "Work on your report went on after a restart, and has ended: `/report resume {id}`",
    "您的报告在重启后继续处理，现已结束：`/report resume {id}`",
)

# In the document.
CONTENTS = Phrase("Contents", "目录")
INTRODUCTION = Phrase("Introduction", "导言")
SUMMARY = Phrase("Summary", "小结")
REFERENCES = Phrase("References", "参考来源")
ABOUT = Phrase("About this report", "报告元数据")
PAGE = Phrase("p. {page}", "第 {page} 页")
SLIDE = Phrase("slide {page}", "第 {page} 张幻灯片")
NOT_TRANSLATED = Phrase(
    "some searches of the sources that are in another language, since the model did not translate "
    "their words",
    "对其他语言资料的部分搜索，因为模型未能翻译搜索词",
)
SKIPPED = Phrase("Skipped {what}", "已跳过 {what}")
NO_EVIDENCE = Phrase(
    "No relevant evidence was found. This report cites nothing, and none of it has been checked.",
    "没有找到相关资料。本报告不含任何引用，内容均未经核实。",
)
NOTHING_VERIFIED = Phrase(
    "No citation passed the check, so nothing here is backed by the sources.",
    "没有任何引用通过核对，本报告的内容均无资料支持。",
)
NO_FRAMING = Phrase("The introduction and summary could not be written.", "未能写出导言和小结。")
NO_FRAMING_YET = Phrase("The introduction and summary are missing.", "缺少导言和小结。")
FRAMING_MISSING = Phrase(
    "The introduction and summary are missing. Exporting the report writes them for the sections "
    "as they are now.",
    "缺少导言和小结。导出报告时，会根据各章现在的内容撰写。",
)
LEFT_OUT = Phrase("Section {number} ({title}) was skipped.", "第 {number} 章（{title}）已跳过。")
NOT_WRITTEN = Phrase("This section could not be written in full: {cause}", "本章未能写完：{cause}")
UNFINISHED = Phrase("This section is unfinished.", "本章尚未写完。")
NOT_JUDGED = Phrase("This section has not been evaluated.", "本章尚未评估。")
BELOW_THRESHOLD = Phrase(
    "This section did not meet the quality threshold ({score:.2f}, where {threshold:g} is needed).",
    "本章未达到质量阈值（{score:.2f}，要求 {threshold:g}）。",
)
SECTION_UNSOURCED = Phrase("This section cites no evidence.", "本章没有引用任何资料。")
SOME_UNSUPPORTED = Phrase(
    "Statements that the sources do not bear out are marked: {count}.",
    "有 {count} 处说法在资料中找不到依据，已标出。",
)
LINKS_REMOVED = Phrase("Links that are in no source were removed.", "已删除资料中不存在的链接。")
REPEATS = Phrase("This section repeats another.", "本章与其他章节重复。")
WRONG_LANGUAGE = Phrase("This section is not in the report's language.", "本章的语言与报告不一致。")
FACTS = {
    "created_at": (Phrase("Date", "日期"), Phrase("{created_at}", "{created_at}")),
    "total_words": (Phrase("Words", "总字数"), Phrase("{total_words:,}", "{total_words:,}")),
    "sources_count": (
        Phrase("Sources cited", "引用的资料"),
        Phrase("{sources_count}", "{sources_count}"),
    ),
    "confidence": (
        Phrase("Confidence", "置信度"),
        Phrase("{confidence:.2f} (the model's own estimate)", "{confidence:.2f}（模型的自我评估）"),
    ),
    "generation_time": (
        Phrase("Time", "用时"),
        Phrase("{generation_time:g} s", "{generation_time:g} 秒"),
    ),
    "tokens": (Phrase("Tokens", "Token 用量"), Phrase("{tokens:,}", "{tokens:,}")),
}

# In a chat.
USAGE = Phrase(
    "`/report TOPIC` writes a report with you, from the files and links in your message.\n"
    "- `--auto` writes it without asking\n- `--source PATH` reads from the workspace\n"
    "- `--type daily`, `analysis` or `research`\n- `--format md`, `html`, `docx` or `pdf`\n\n"
    "Also `/report list`, `/report resume ID`, `/report export FORMAT` and `/report exit`.\n"
    "To add sources later, send files or links, by themselves or with `/report resume ID`.",
    "`/report 主题` 会根据消息中的文件和链接与您一起写报告。\n"
    "- `--auto` 全自动完成\n- `--source 路径` 读取工作目录中的资料\n"
    "- `--type daily`、`analysis` 或 `research`\n- `--format md`、`html`、`docx` 或 `pdf`\n\n"
    "另有 `/report list`、`/report resume 编号`、`/report export 格式` 和 `/report exit`。\n"
    "之后要添加资料，直接发送文件或链接，或随 `/report resume 编号` 一起发送。",
)
NO_REPORTS = Phrase(
    "There is no such report here. `/report list` shows them.",
    "这里没有这份报告。`/report list` 可以列出全部。",
)
NONE_YET = Phrase("There are no reports yet.", "还没有报告。")
LEFT = Phrase("You have left the report. It is saved.", "已退出报告，内容已保存。")
IDLED = Phrase(
    "Your report was saved while you were away (`/report resume {id}`), so this goes to the agent.",
    "报告因长时间未使用已保存（`/report resume {id}`），这条消息将交给助手。",
)
READY = Phrase(
    "📄 **{title}**\n{total_words:,} words. Warnings: {warnings}.\n{tally}\n"
    "Saved as `{path}`. For another format: `/report export pdf`",
    "📄 **{title}**\n{total_words:,} 字，{warnings} 条警告。\n{tally}\n"
    "已保存为 `{path}`。需要其他格式：`/report export pdf`",
)
AS_MARKDOWN = Phrase("⚠️ {cause}\nIt comes as Markdown instead.", "⚠️ {cause}\n已改用 Markdown。")
NOT_SAVED = Phrase("❌ The file could not be saved: {cause}", "❌ 无法保存文件：{cause}")
RESUMABLE = Phrase("`/report resume {id}` tries again.", "用 `/report resume {id}` 重试。")
PARTLY_READY = Phrase(
    "⚠️ The report is unfinished. This is what there is so far.",
    "⚠️ 报告尚未完成，以下是已写的部分。",
)
SOURCES_ADDED = Phrase("Added to the sources.", "已加入资料。")
