"""The child process that builds a DOCX or PDF file.

Its arguments are the format and a font's path. It reads a document as JSON from standard input, and
writes the file to standard output.
"""

import sys
from pathlib import Path

from ..document import Document
from .failure import ExportFailed


def build(document: Document, format: str, font: str) -> bytes:
    if format == "docx":
        from .word import as_docx

        return as_docx(document)
    from .pdf import as_pdf

    return as_pdf(document, Path(font) if font else None)


if __name__ == "__main__":
    try:
        request = Document.model_validate_json(sys.stdin.buffer.read())
        sys.stdout.buffer.write(build(request, *sys.argv[1:]))
    except ExportFailed as failure:
        sys.stdout.buffer.write(str(failure).encode(errors="replace"))
        sys.exit(ExportFailed.EXIT_CODE)
