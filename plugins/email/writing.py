"""One of the gateway's messages as a mail."""

import re
from dataclasses import dataclass
from email.header import Header
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formatdate

from ...core import Dialect, Outgoing, as_html, printable
from .providers import Account
from .quotes import bare_subject
from .threads import Heading, own_message_id

_LONGEST_SUBJECT = 70
_POLICY = SMTP.clone(cte_type="7bit")
# The renderer escapes every quote and bracket in an attribute, so this finds each of its pictures.
_PICTURE = re.compile(r'<img src="([^"]*)" alt="([^"]*)"[^>]*>')
_STYLES = {
    "<table>": '<table border="1" cellpadding="4" style="border-collapse:collapse">',
    "<pre>": '<pre style="white-space:pre-wrap">',
}


@dataclass(frozen=True, slots=True)
class Written:
    """A mail that is ready to send."""

    data: bytes
    subject: str
    text: str


def written(account: Account, person: str, message: Outgoing, heading: Heading | None) -> Written:
    """Write a mail in reply to the one with that heading, or else as a new one. This blocks."""
    text = Dialect().render(message.text) if message.markdown else message.text
    subject = f"Re: {bare_subject(heading.subject)}" if heading else _subject_for(message, text)
    references = list(heading.references) if heading else []
    parent = references[-1:]
    if account.provider.replaces_ids:
        references.append(own_message_id(message, account.address, as_reference=True))
    # These are written out here, since Python turns a long id into encoded words, and decodes any
    # encoded word in a subject, even into a line break.
    fields = {
        "From": account.address,
        "To": person,
        "Subject": _encoded(subject.strip()),
        "Date": formatdate(localtime=True),
        "Message-ID": own_message_id(message, account.address),
        "In-Reply-To": "".join(parent),
        "References": "\r\n ".join(references),
        "Auto-Submitted": "auto-generated" if message.unprompted else "auto-replied",
        "X-Auto-Response-Suppress": "All",
    }
    head = "".join(f"{name}: {value}\r\n" for name, value in fields.items() if value)
    return Written(head.encode("ascii") + _body(message, text).as_bytes(), subject, text)


def _subject_for(message: Outgoing, text: str) -> str:
    names = (each.name for each in message.files)
    first = next((each for each in (*text.splitlines(), *names) if each.strip()), "pi-gateway")
    line = printable(" ".join(first.split()))
    return line if len(line) <= _LONGEST_SUBJECT else f"{line[:_LONGEST_SUBJECT].rstrip()}…"


def _encoded(subject: str) -> str:
    if subject.isascii() and "=?" not in subject:
        return subject
    return Header(subject, "utf-8", header_name="Subject").encode(linesep="\r\n")


def _body(message: Outgoing, text: str) -> EmailMessage:
    body = EmailMessage(_POLICY)
    body.set_content(text)
    if message.markdown and message.text.strip():
        body.add_alternative(_page(message.text), subtype="html")
    for file in message.files:
        kind, _, subtype = file.mime_type.partition("/")
        if kind in ("message", "multipart"):  # These may not be sent as base64.
            kind, subtype = "application", "octet-stream"
        name = printable(" ".join(file.name.split())).replace("=?", "=_")
        body.add_attachment(file.data, maintype=kind, subtype=subtype, filename=name)
    return body


def _page(markdown: str) -> str:
    def as_text(picture: re.Match[str]) -> str:
        # A mail client would fetch it unasked, and its address could carry what the agent has read.
        address = "" if picture[1].startswith("data:") else picture[1]
        return f"{picture[2]} ({address})" if picture[2] and address else picture[2] or address

    page = _PICTURE.sub(as_text, as_html(markdown))
    for tag, styled in _STYLES.items():
        page = page.replace(tag, styled)
    return f"<html><body>\n{page}</body></html>"
