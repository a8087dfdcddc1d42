"""What the gateway says about files."""

from ...core import Phrase

TOO_LARGE = Phrase("it is over the limit of {mb:g} MB", "超过了 {mb:g} MB 的上限")
OUTSIDE = Phrase("only files in the workspace can be sent", "只能发送工作目录中的文件")
NOT_A_FILE = Phrase("there is no regular file at that path", "这个路径不是普通文件")
EMPTY = Phrase("it is empty", "文件是空的")
HOLDS_SECRET = Phrase("it holds one of the gateway's secrets", "文件中含有网关的密钥")
NO_FILES = Phrase("this channel takes no files", "这个渠道不支持文件")
NO_TRANSCRIBER = Phrase(
    "voice notes need `media.audio` in the config", "语音消息需要在配置中设置 `media.audio`"
)
NOTHING_HEARD = Phrase("no words were heard in it", "没有识别到语音内容")
NOT_SENT = Phrase("⚠️ `{name}` was not sent: {cause}", "⚠️ 未能发送 `{name}`：{cause}")
NOT_TAKEN = Phrase("`{name}` could not be taken in: {cause}", "未能接收 `{name}`：{cause}")
TOO_MANY = Phrase("a message sends at most {count} files", "一条消息最多发送 {count} 个文件")
