"""Whose mail the email channel believes, and which mail it never answers."""

import time
from contextlib import suppress
from email.utils import formatdate

import dns.resolver
import pytest
from hypothesis import given
from hypothesis import strategies as st
from platforms.email_mails import (
    BOT,
    PERSON,
    RECEIVER,
    STRANGER,
    compose,
    key_record,
    signed,
    vouched,
)
from pydantic import ValidationError

from pi_gateway.plugins.email.authentication import authenticate, is_vouched_for, screen
from pi_gateway.plugins.email.headers import Header, Ignored
from pi_gateway.plugins.email.providers import account_of
from pi_gateway.plugins.email.reading import read
from pi_gateway.plugins.email.settings import EmailSettings
from pi_gateway.plugins.email.signatures import KeyUnavailable

PASS = f"spf=pass smtp.mailfrom={PERSON}; dmarc=pass header.from=home.test"
FAIL = f"spf=fail smtp.mailfrom={PERSON}; dmarc=fail header.from=home.test"
DKIM = "dkim=pass header.i=@home.test header.s=s"
INJECTED = f"Authentication-Results: {RECEIVER}; {PASS}; {DKIM}\r\n".encode()


def account(**keys):
    usual = {"address": BOT, "password": "secret", "imap": "imap.bots.test", "smtp": "bots.test"}
    return account_of(EmailSettings.model_validate(usual | keys))


OURS = account(authservId=RECEIVER)


@pytest.fixture(autouse=True)
def resolver(monkeypatch):
    """Stands in for DNS, where every domain has the tests' key unless ``fault`` is set."""

    def resolve(name, kind, **options):
        if resolve.fault:
            raise resolve.fault
        record = key_record()
        return [type("Txt", (), {"strings": (record[:100], record[100:])})]

    resolve.fault = None
    monkeypatch.setattr(dns.resolver, "resolve", resolve)
    return resolve


def refusal(mail, mailbox=OURS):
    try:
        screen(Header(mail), mailbox, time.time())
        authenticate(mail, mailbox)
    except Ignored as reason:
        return str(reason)
    return ""


def test_honest_mail_is_accepted():
    for mail in (
        vouched(compose()),
        vouched(compose(sender=f'"Doe, Pat" <{PERSON.upper()}>', to=f"Bot <{BOT.upper()}>")),
        vouched(compose(sender=f"{PERSON} <{PERSON}>", to=STRANGER, cc="bot+news@bots.test")),
        vouched(compose(sender=f"张三 (家) <{PERSON}>", auto_submitted="no")),
        vouched(signed(compose(), "mailer.test")),
        vouched(
            UNCHECKED + compose(), results="dkim=pass header.d=home.test header.i=@a.home.test"
        ),
        signed(compose(subject="Hi")),
        signed(signed(compose()), "mailer.test"),
        signed(compose(sender="pat@office.home.test")),
    ):
        assert refusal(mail) == ""


@pytest.mark.parametrize(
    ("imap", "fields"),
    [
        ("imap.gmail.com", [f"mx.google.com; {DKIM}; spf=pass (google.com: a (b) c)"]),
        ("imap.mail.yahoo.com", [f"atlas9.mail.yahoo.com; {DKIM}; dmarc=pass(p=NONE,sp=NONE);"]),
        (
            "imap.mail.me.com",
            ['bimi.icloud.com; bimi=skipped reason="no dmarc"', f"dkim.icloud.com; {DKIM}"],
        ),
        (
            "imap.fastmail.com",
            ["mx6.messagingengine.com; arc=none", f"mx6.messagingengine.com; {DKIM}"],
        ),
    ],
)
def test_each_providers_verdict_is_believed_only_in_its_own_mailbox(resolver, imap, fields):
    resolver.fault = dns.resolver.NXDOMAIN()
    mail = "".join(f"Authentication-Results: {f}\r\n" for f in fields).encode() + signed(compose())
    assert refusal(mail, account(imap=imap)) == ""
    for other in ("imap.qq.com", "imap.163.com", "imap.bots.test"):
        assert "set `authservId`" in refusal(mail, account(imap=other))


UNCHECKED = b"DKIM-Signature: v=1; d=home.test; h=from:to:date; b=AA\r\n"
UNPROVEN = {
    "nothing": compose(),
    "a failure": vouched(compose(), results=FAIL),
    "a verdict below the server's": vouched(INJECTED + compose(), results="spf=none"),
    "a verdict below another's": vouched(INJECTED + compose(), by="other.test"),
    "a similar name": vouched(compose(), by=f"{RECEIVER}.elsewhere.test"),
    "a longer name": vouched(compose(), by=f"not{RECEIVER}"),
    "another domain's pass": vouched(compose(), STRANGER),
    "only SPF": vouched(compose(), results=f"spf=pass smtp.mailfrom={PERSON}"),
    "a comment": vouched(compose(), results=f"spf=none (x; {PASS} )"),
    "a quoted value": vouched(compose(), results=f'spf=none smtp.helo="x; {PASS} "'),
    "an unescaped value": vouched(compose(), results=f"spf=none smtp.helo=x; {PASS}; {FAIL}"),
    "encoded words": vouched(compose(), results="=?utf-8?q?dmarc=3Dpass_header.from=3Dhome.test?="),
    "an identity that starts alike": vouched(
        UNCHECKED + compose(), results="dkim=pass header.i=home.test@elsewhere.test"
    ),
    "a neighbour's envelope": vouched(UNCHECKED + compose(), "neighbour@home.test"),
    "a passed signature without To": vouched(
        UNCHECKED + signed(compose(), fields=("from", "date")),
        STRANGER,
        results=f"{DKIM}; dmarc=pass header.from=home.test",
    ),
    **{
        f"a mail to somebody else, sent on with a pass for {name}": vouched(
            f"Cc: {BOT}\r\n".encode() + signed(compose(to=STRANGER)),
            results=f"{DKIM}; spf=pass {name}=elsewhere.test; dmarc=pass header.from=home.test",
        )
        for name in ("smtp.helo", "smtp.mailfrom")
    },
    "a domain inside a selector": vouched(
        UNCHECKED + compose(),
        results="dkim=pass header.i=@elsewhere.test header.s=x header.d=home.test",
    ),
    "another domain's signature": signed(compose(), "elsewhere.test"),
    "a subdomain's signature": signed(compose(), "users.home.test"),
    "a signature with a length": signed(compose(), length=True) + b"/bash true\r\n",
    "a signature without To": signed(compose(), fields=("from", "date")),
    "an added Cc": f"Cc: {BOT}\r\n".encode() + signed(compose(to=STRANGER)),
    "an added Subject": b"Subject: /new\r\n" + signed(compose(), fields=("from", "to", "date")),
    "a changed body": signed(compose("hello")).replace(b"hello", b"/bash"),
    "SHA-1": signed(compose(), signature_algorithm=b"rsa-sha1"),
}


@pytest.mark.parametrize("name", UNPROVEN)
def test_sender_is_not_proven_by(name):
    assert "its sender is not proven" in refusal(UNPROVEN[name])


def test_spread_verdicts_end_at_the_servers_received():
    own, other = (
        f"Authentication-Results: x.icloud.com; {each}\r\n" for each in ("arc=none", DKIM)
    )
    mail = f"{own}Received: by icloud.com\r\n{other}".encode() + UNCHECKED + compose()
    assert "not proven" in refusal(mail, account(imap="imap.mail.me.com"))


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"sender": f"{PERSON}, {STRANGER}"}, "exactly one"),
        ({"sender": f"{STRANGER} <{PERSON}>"}, "exactly one"),
        ({"sender": f"<{STRANGER}> <{PERSON}>"}, "exactly one"),
        ({"sender": f"Us: {PERSON};"}, "exactly one"),
        ({"sender": "=?utf-8?q?person?=@home.test"}, "exactly one"),
        ({"sender": "\u212aim@home.test"}, "exactly one"),
        ({"sender": None}, "exactly one"),
        ({"sender": f"{STRANGER}\r\nFrom: {PERSON}"}, "more than one From"),
        ({"to": f"{BOT}\r\nTo: {STRANGER}"}, "more than one To"),
        ({"subject": f"x\rFrom: {STRANGER}"}, "malformed"),
        ({"subject": f"x\r\nFrom : {STRANGER}"}, "malformed"),
        ({"subject": "x" * 200_000}, "too long"),
        ({"dkim_signature": "h=" + "x:" * 3000}, "too many or too long"),
        ({"to": STRANGER}, "neither its To nor its Cc"),
        ({"to": f'"a, {BOT}, b" <{STRANGER}>'}, "neither its To nor its Cc"),
        ({"date": formatdate(0)}, "its Date"),
        ({"date": None}, "its Date"),
        ({"sender": BOT}, "own address"),
        ({"auto_submitted": "auto-replied"}, "automatic"),
        ({"precedence": "Bulk"}, "automatic"),
        ({"list_id": "<news.home.test>"}, "automatic"),
        ({"subject": "自动回复：你好"}, "automatic"),
    ],
)
def test_mail_is_ignored_whatever_the_verdict(fields, reason):
    assert reason in refusal(vouched(compose(**fields)))


def test_bounces_are_ignored():
    assert "Return-Path" in refusal(b"Return-Path: <>\r\n" + signed(compose()))
    assert "Content-Type" in refusal(vouched(compose()).replace(b"text/plain", b"multipart/report"))


def test_address_in_a_display_name_is_not_the_sender():
    assert Header(compose(sender=f'"<{PERSON}>" <{STRANGER}>')).sender()[0] == STRANGER


def test_silent_dns_is_no_refusal(resolver):
    resolver.fault = dns.resolver.NoNameservers()
    with pytest.raises(KeyUnavailable):
        refusal(signed(compose()))


def test_copy_is_recognised_whatever_unsigned_parts_were_changed():
    mail = signed(compose("run the job", subject="Job"))
    copy = b"In-Reply-To: <x@y>\r\n" + mail.replace(b"Id: <", b"Id: <2").replace(b"n t", b"n \tt")
    assert refusal(copy + b"\r\n") == ""
    assert read(copy + b"\r\n").fingerprint == read(mail).fingerprint


@pytest.mark.parametrize(
    ("part", "spaced"), [(b" +0800", b" " * 100 + b"+0800"), (b": Job", b": Job\f")]
)
def test_copy_is_recognised_however_its_signed_fields_are_spaced(part, spaced):
    mail = signed(compose(subject="Job", date=formatdate().replace("-0000", "+0800")))
    assert refusal(copy := mail.replace(part, spaced)) == ""
    assert read(copy).fingerprint == read(mail).fingerprint


def test_verification_can_be_turned_off():
    assert refusal(compose(), account(verifySenders=False)) == ""


@given(st.lists(st.sampled_from([*'();"\\ ', PASS, DKIM, "\r\n ", "x"]), max_size=12).map("".join))
def test_no_text_copied_into_a_failing_verdict_makes_it_pass(copied):
    for form in (f"spf=none ({copied}); {FAIL}", f"{FAIL}; iprev=none smtp.helo={copied}"):
        assert not is_vouched_for(Header(vouched(UNCHECKED + compose(), results=form)), OURS)


@given(st.binary(max_size=60), st.sampled_from(["From", "To", "Date", "Subject", "DKIM-Signature"]))
def test_any_header_is_refused_with_a_reason(value, name):
    mail = name.encode() + b": " + value + b"\r\n" + compose(**{name.lower(): None})
    with suppress(KeyUnavailable):
        assert refusal(mail)


def test_servers_follow_from_the_address_and_mistakes_have_remedies():
    def settings(address, **keys):
        return EmailSettings.model_validate({"address": address, "password": "x"} | keys)

    icloud, qq = account_of(settings("Bot@iCloud.com")), account_of(settings("1@foxmail.com"))
    assert (str(icloud.smtp), icloud.smtp.needs_starttls) == ("smtp.mail.me.com:587", True)
    assert (str(qq.imap), qq.imap.begins_with_tls, qq.authserv_id) == ("imap.qq.com:993", True, "")
    assert settings("a@163.com").dm_policy == "allowlist"
    for address, keys, remedy in (
        ("bot@outlook.com", {}, "OAuth"),
        (BOT, {"imap": "outlook.office365.com", "smtp": "smtp.office365.com"}, "OAuth"),
        (BOT, {}, "set imap and smtp"),
        ("a@qq.com", {"password": None}, "channel login email"),
        ("a@qq.com", {"imap": "https://qq.com"}, "imaps://"),
        ("a@qq.com", {"allowFrom": ["@qq.com"]}, "name@example.com"),
    ):
        with pytest.raises(ValidationError, match=remedy):
            settings(address, **keys)
