"""What the readers of Word, Excel and PowerPoint files share."""

import io
import zipfile

import lxml.etree

from . import phrases
from .metadata import author_of, saved_on
from .passage import Unreadable

_MAX_UNPACKED_MB = 200
_OLE = b"\xd0\xcf\x11\xe0"
_PROPERTIES = "docProps/core.xml"

XML = lxml.etree.XMLParser(resolve_entities=False)


def opened(data: bytes, old_suffix: str) -> zipfile.ZipFile:
    """Open an archive. Raise Unreadable if it is encrypted, in the old format or too large."""
    if data.startswith(_OLE):
        raise Unreadable(phrases.LOCKED_OR_OLD, old=old_suffix)
    archive = zipfile.ZipFile(io.BytesIO(data))
    # zipfile never gives more of a member than its declared size.
    if sum(member.file_size for member in archive.infolist()) > _MAX_UNPACKED_MB * 2**20:
        raise Unreadable(phrases.INFLATES, megabytes=_MAX_UNPACKED_MB)
    return archive


def author_and_date(archive: zipfile.ZipFile) -> tuple[str, str]:
    """Return who made a file and when it was last saved.

    The libraries are not asked, because they answer with today's date if the file has none.
    """
    if _PROPERTIES not in archive.namelist():
        return "", ""
    field = lxml.etree.fromstring(archive.read(_PROPERTIES), XML).findtext
    return author_of(field("{*}creator")), saved_on(field("{*}modified"), field("{*}created"))
