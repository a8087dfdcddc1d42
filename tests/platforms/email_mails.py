"""Mail as people's clients write it, and as servers sign it and vouch for it."""

import base64
import itertools
import secrets
import time
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formatdate
from functools import cache

import dkim
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

BOT, PERSON, STRANGER = "bot@bots.test", "person@home.test", "stranger@elsewhere.test"
RECEIVER = "mx.bots.test"
SIGNED = ("from", "to", "subject", "date")

_ticks = itertools.count()


def compose(text="hello", *, sender=PERSON, to=BOT, html=None, files=(), **fields):
    """Return a mail. A field such as In-Reply-To is given as ``in_reply_to``, or None for none."""
    body = EmailMessage(SMTP)
    if text is None:
        body.set_content(html, subtype="html")
    else:
        body.set_content(text)
        if html:
            body.add_alternative(html, subtype="html")
    for name, data in files:
        body.add_attachment(data, "application", "octet-stream", filename=name)
    # A person does not write the same words twice in one second, as a test does.
    usual = {"from": sender, "to": to, "date": formatdate(time.time() + next(_ticks))}
    fields = usual | {"message_id": f"<{secrets.token_hex(8)}@home.test>"} | fields
    lines = (f"{k.replace('_', '-').title()}: {v}\r\n" for k, v in fields.items() if v is not None)
    return "".join(lines).encode() + body.as_bytes()


def vouched(mail, sender=PERSON, *, results=None, by=RECEIVER):
    """Return a mail under the fields that the receiving server adds."""
    domain = sender.rpartition("@")[2]
    results = results or f"spf=pass smtp.mailfrom={sender}; dmarc=pass header.from={domain}"
    head = f"Return-Path: <{sender}>\r\nAuthentication-Results: {by};\r\n\t{results}\r\n"
    return f"{head}Received: from mail.{domain} by {by}\r\n".encode() + mail


@cache
def _key():
    return rsa.generate_private_key(65537, 1024)


def signed(mail, domain="home.test", fields=SIGNED, **options):
    form = serialization.PrivateFormat.TraditionalOpenSSL
    key = _key().private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption())
    options |= {"include_headers": [each.encode() for each in fields]}
    relaxed = b"relaxed", b"relaxed"
    return dkim.sign(mail, b"s", domain.encode(), key, canonicalize=relaxed, **options) + mail


def key_record():
    """Return the TXT record of the key that ``signed`` uses."""
    form = serialization.PublicFormat.SubjectPublicKeyInfo
    public = _key().public_key().public_bytes(serialization.Encoding.DER, form)
    return b"v=DKIM1; k=rsa; p=" + base64.b64encode(public)
