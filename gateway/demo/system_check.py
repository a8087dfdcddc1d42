"""The demo: a script in place of a model, driving real pi through a real system check."""

from ...core import Phrase
from ...core.language import language_of
from ...core.messages import NO_REPLY
from .steps import Call, ModelRequest, Say, Step

_CHECK = """\
echo "system=$(uname -sm)"
echo "cores=$(getconf _NPROCESSORS_ONLN)"
echo "disk=$(df -Ph . | awk 'NR == 2 {print $4 " / " $2}')"\
"""
_STARTING = Phrase(
    "🚀 Starting a system check. (Scripted demo: no model is reading your message.)",
    "🚀 开始检查系统。（这是脚本演示：没有模型在读你的消息。）",
)
_SUMMARY = Phrase(
    "✅ System check completed\n\n- System: {system}\n- Processor cores: {cores}\n"
    "- Free disk space: {disk}\n\nTo talk to a real model, run `pi-gateway login` and restart.",
    "✅ 系统检查完成\n\n- 系统：{system}\n- 处理器核心数：{cores}\n- 可用磁盘空间：{disk}\n\n"
    "要使用真正的模型，请运行 `pi-gateway login` 后重启。",
)
_FAILED = Phrase("❌ The system check could not run: {output}", "❌ 无法完成系统检查：{output}")


def system_check(request: ModelRequest) -> Step:
    """Return the demo's next step, chosen by how many tool results the turn has so far."""
    language, results = language_of(request.said[-1]), request.results
    match len(results):
        case 0:
            return Call("send_message", {"text": _STARTING(language)})
        case 1:
            return Call("bash", {"command": _CHECK})
        case 2:
            facts = dict(line.partition("=")[::2] for line in results[1].splitlines())
            try:
                summary = _SUMMARY(language, **facts)
            except KeyError:
                summary = _FAILED(language, output=results[1])
            return Call("send_message", {"text": summary})
    return Say([NO_REPLY[:3], NO_REPLY[3:]])
