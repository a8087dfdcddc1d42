"""The child process that builds an HTML, DOCX or PDF file.

Its arguments are the format and a font's path. It reads a document as JSON from standard input, and
writes the file to standard output.
"""

import sys
from pathlib import Path

from ..document import Document
from .failure import ExportFailed


def build(document: Document, format: str, font: str) -> bytes:
    preferred = Path(font) if font else None
    if format == "html":
        from .page import as_page

        return as_page(document).encode()
    if format == "docx":
        from .word import as_docx

        return as_docx(document, preferred)
    from .pdf import as_pdf

    return as_pdf(document, preferred)


if __name__ == "__main__":
    try:
        request = Document.model_validate_json(sys.stdin.buffer.read())
        sys.stdout.buffer.write(build(request, *sys.argv[1:]))
    except ExportFailed as failure:
        sys.stdout.buffer.write(str(failure).encode(errors="replace"))
        sys.exit(ExportFailed.EXIT_CODE)
