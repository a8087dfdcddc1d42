"""A report as Markdown, HTML, DOCX or PDF.

All but Markdown are built by a child process: their libraries and fonts would stay in the daemon's
memory for good, and a thread cannot be stopped.
"""

import json
import sys
from importlib.util import find_spec

import anyio
from anyio import to_thread
from anyio.lowlevel import RunVar

from ....core import Phrase, as_html
from ..document import Document
from ..installing import install_command
from ..settings import Format, ReportSettings
from .failure import ExportFailed
from .markdown import as_markdown
from .text import Anchors, cleaned

__all__ = ["ExportFailed", "as_markdown", "export", "parts_html"]

SECONDS = 120
MAX_CHARACTERS = 2_000_000
MAX_AT_ONCE = 2  # The longest PDF takes over a gigabyte to build.

_builders = RunVar[anyio.Semaphore]("report_builders")
_LIBRARIES = {"docx": "docx", "pdf": "typst"}
_NOT_INSTALLED = Phrase(
    "Exporting {format} needs the reports extra. Install what is missing with: {command}",
    "导出 {format} 需要 reports 扩展。请运行以下命令安装缺少的部分：{command}",
)
_TOO_LONG = Phrase(
    "The report is too long for {format} (over {limit:,} characters). Export it as Markdown.",
    "报告太长（超过 {limit:,} 个字符），无法导出为 {format}。请改为导出 Markdown。",
)
_TOO_SLOW = Phrase(
    "Building the {format} took over {seconds} seconds. Try again, or export Markdown.",
    "生成 {format} 超过了 {seconds} 秒。请重试，或改为导出 Markdown。",
)
_BROKE = Phrase(
    "The {format} could not be built ({cause}). Export another format instead.",
    "无法生成 {format}（{cause}）。请改为导出其他格式。",
)


async def export(document: Document, format: Format, settings: ReportSettings) -> bytes:
    """Return a document as the content of a file. Raise ExportFailed if it cannot be built."""
    if format == "md":
        return (await to_thread.run_sync(as_markdown, document)).encode()
    if sum(len(part.markdown) for part in document.parts) > MAX_CHARACTERS:
        raise _failure(_TOO_LONG, document, format, limit=MAX_CHARACTERS)
    if format in _LIBRARIES and not find_spec(_LIBRARIES[format]):
        command = await to_thread.run_sync(install_command)
        raise _failure(_NOT_INSTALLED, document, format, command=command)
    return await _built_by_child(document, format, str(settings.pdf_font or ""))


def parts_html(document: Document) -> list[str]:
    """Return each part with its charts as HTML for the web chat's page. Call it in a thread."""
    parts = [as_html(part.markdown, rich=True) for part in document.parts]
    # The page's policy forbids inline styles. A writer's quotes are escaped, and cannot match.
    parts = [html.replace(' style="text-align:', ' class="align-') for html in parts]
    if any(part.charts for part in document.parts):
        from .charts import figure_html

        document = cleaned(document)
        anchors = Anchors(document)
        for index, part in enumerate(document.parts):
            parts[index] += "".join(figure_html(chart, anchors) for chart in part.charts)
    return parts


async def _built_by_child(document: Document, format: Format, font: str) -> bytes:
    if not (builders := _builders.get(None)):
        _builders.set(builders := anyio.Semaphore(MAX_AT_ONCE))
    command = [sys.executable, "-P", "-m", __name__, format, font]
    try:
        with anyio.fail_after(SECONDS):
            async with builders:
                text = await to_thread.run_sync(lambda: json.dumps(cleaned(document).model_dump()))
                done = await anyio.run_process(command, input=text.encode(), check=False)
    except TimeoutError:
        raise _failure(_TOO_SLOW, document, format, seconds=SECONDS) from None
    except OSError as error:
        raise _failure(_BROKE, document, format, cause=error) from error
    if done.returncode == 0:
        return done.stdout
    if done.returncode == ExportFailed.EXIT_CODE:
        raise ExportFailed(done.stdout.decode())
    last_line = done.stderr.decode(errors="replace").strip().rpartition("\n")[2][:200]
    raise _failure(_BROKE, document, format, cause=last_line or f"exit {done.returncode}")


def _failure(phrase: Phrase, document: Document, format: Format, **fields: object) -> ExportFailed:
    return ExportFailed(phrase(document.language, format=format.upper(), **fields))
