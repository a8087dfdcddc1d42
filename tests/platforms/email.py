"""A mailbox on a real Dovecot, and an SMTP server that keeps what the bot sends."""

import email
import logging
import secrets
import ssl
from contextlib import ExitStack, contextmanager, suppress
from email.policy import default
from html.parser import HTMLParser

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from imapclient import IMAPClient
from imapclient.exceptions import LoginError
from postgres import _unused_port

from pi_gateway.gateway.testing import eventually
from pi_gateway.gateway.testing.stand_in import ChatBlocked, Shown, StandIn

from .email_dovecot import PASSWORD
from .email_mails import BOT, PERSON, RECEIVER, STRANGER, compose, vouched

logging.getLogger("mail.log").setLevel(logging.CRITICAL)  # aiosmtpd's, which logs every line.


class _Page(HTMLParser):
    """The text and styles that a client would show for an HTML part."""

    def __init__(self, page):
        super().__init__()
        self.text, self.styles, self._starts = "", [], {}
        self.feed(page)

    def handle_starttag(self, tag, attrs):
        assert not {"src", "background"} & dict(attrs).keys(), "a client would fetch this unasked"
        self._starts[tag] = len(self.text)
        if tag == "a":
            self.styles.append(("link", dict(attrs)["href"]))

    def handle_endtag(self, tag):
        if style := {"strong": "bold", "code": "code"}.get(tag):
            self.styles.append((style, self.text[self._starts[tag] :]))

    def handle_data(self, data):
        self.text += data


class Email(StandIn):
    """``say`` keeps each sender in one thread without a subject. ``deliver`` takes any mail."""

    channel, person, stranger, group, thread = "email", PERSON, STRANGER, "", ""
    refuses_bad_markup = False
    capabilities = frozenset({"plain text", "refusals"})
    lacks = frozenset(
        {"previews", "deleting", "typing", "reactions", "buttons", "groups", "threads"}
        | {"rate limits", "voice", "several messages"}
    )

    def __init__(self, dovecot):
        self.dovecot, self.user = dovecot, f"bot-{secrets.token_hex(4)}"
        self._is_locked = False
        super().__init__()
        self.mails = []
        """What the bot has sent, with ``raw``, ``text``, ``shown`` and ``recipients`` added."""
        self.smtp_answers = []
        """What the SMTP server says to the next mails, in place of taking them."""
        self.tried_ids = []
        self.smtp_password = PASSWORD
        self._said, self._references = {}, {}
        self._stack = ExitStack()

    def __enter__(self):
        self.smtp_port = self.start_smtp()
        return self

    def __exit__(self, *exception):
        self._stack.close()

    def start_smtp(self, tls=""):
        """Start a server, with "implicit" TLS, "starttls" or neither, and return its port."""
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH) if tls else None
        if context:
            context.load_cert_chain(self.dovecot.certificate, self.dovecot.key)
        server = Controller(
            self,
            "127.0.0.1",
            port := _unused_port(),
            server_hostname=RECEIVER,
            ssl_context=context if tls == "implicit" else None,
            tls_context=context if tls == "starttls" else None,
            authenticator=self._authenticate,
            auth_require_tls=tls == "starttls",
        )
        server.start()
        self._stack.callback(server.stop)
        return port

    def config(self):
        return {
            "address": BOT,
            "username": self.user,
            "password": PASSWORD,
            "imap": f"imap://127.0.0.1:{self.dovecot.port}",
            "smtp": f"smtp://127.0.0.1:{self.smtp_port}",
            "authservId": RECEIVER,
            "allowFrom": [PERSON],
        }

    @contextmanager
    def imap(self):
        with IMAPClient("127.0.0.1", self.dovecot.port, ssl=False, timeout=30) as client:
            client.login(self.user, PASSWORD)
            yield client

    def deliver(self, *mails, folder="INBOX", at=None):
        with self.imap() as client:
            for mail in mails:
                client.append(folder, mail, msg_time=at)

    def write(self, text, *, sender=PERSON, answering=None, **options):
        """Deliver a proven mail, perhaps as a client's reply to one of ``mails``, and return it."""
        if answering is not None:
            id = answering["Message-ID"]
            references = f"{answering['References'] or ''} {id}".strip()
            subject = f"Re: {answering['Subject'].removeprefix('Re:').strip()}"
            options = {"in_reply_to": id, "references": references, "subject": subject} | options
        self.deliver(mail := vouched(compose(text, sender=sender, **options), sender))
        return mail

    def mail_with(self, text):
        """Wait for a mail from the bot that holds a text, and return it."""
        self.wait_for(text, self._chat_with(text))
        return next(each for each in self.mails if text in each.shown)

    def _chat_with(self, text):
        with suppress(AssertionError):
            return eventually(lambda: next((m.chat for m in self.messages if text in m.text), ""))
        raise AssertionError(f"{text!r} is not in {[each.text[:200] for each in self.messages]}")

    def chat_of(self, sender):
        return sender

    def say(self, text, *, sender="", file=None, **unused):
        sender, id = sender or PERSON, f"<{secrets.token_hex(8)}@home.test>"
        earlier = self._references.setdefault(sender, [])
        self._said[id] = self.write(
            text,
            sender=sender,
            files=[file] if file else (),
            message_id=id,
            references=" ".join(earlier) or None,
            in_reply_to=earlier[-1] if earlier else None,
        )
        earlier.append(id)
        return id

    def redeliver(self, id):
        self.deliver(self._said[id])

    def acknowledged(self, id):
        return True

    def press(self, message, value, sender=""):
        raise NotImplementedError("mail has no buttons")

    def hang_up(self):
        self.dovecot.hang_up()

    @property
    def refuse_token(self):
        return self._is_locked

    @refuse_token.setter
    def refuse_token(self, is_locked):
        if is_locked != self._is_locked:
            self._is_locked = is_locked
            self.dovecot.lock(*[self.user] * is_locked)
            eventually(lambda: self._can_sign_in() != is_locked)

    def _can_sign_in(self):
        with suppress(LoginError), self.imap():
            return True
        return False

    def _authenticate(self, server, session, envelope, mechanism, login):
        return AuthResult(success=login.password.decode() == self.smtp_password, handled=False)

    async def handle_RCPT(self, server, session, envelope, address, options):
        if not session.authenticated:
            return "530 5.7.0 Authentication required"
        try:
            self.admit(address)
        except ChatBlocked:
            return "550 5.1.1 No such user"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        mail = email.message_from_bytes(envelope.content, policy=default)
        mail.raw, mail.recipients = envelope.content, envelope.rcpt_tos
        mail.text = mail.get_body(("plain",)).get_content().replace("\r\n", "\n").strip()
        html = mail.get_body(("html",))
        page = _Page(html.get_content().replace("\r\n", "\n")) if html else None
        mail.shown = page.text.strip() if page else mail.text
        self.tried_ids.append(mail["Message-ID"])
        if self.smtp_answers:
            return self.smtp_answers.pop(0)
        if self.refused_word and self.refused_word in mail.text:
            return "554 5.7.1 Message content rejected"
        id, (chat,) = mail["Message-ID"], envelope.rcpt_tos
        self.mails.append(mail)
        if mail["In-Reply-To"]:
            self._references.setdefault(chat, []).append(id)
        if mail.shown:
            styles = page.styles if page else []
            self.messages.append(Shown(id=id, chat=chat, text=mail.shown, styles=styles))
        for each in mail.iter_attachments():
            file = each.get_filename(), each.get_payload(decode=True)
            self.messages.append(Shown(id=id, chat=chat, file=file))
        return "250 OK"
