"""How the email channel reads what clients write, and what it writes itself."""

import base64
import email
from dataclasses import replace
from email.policy import default

import pytest
from hypothesis import given
from hypothesis import strategies as st
from platforms.email_mails import BOT, PERSON, compose

from pi_gateway.core import Address, Outgoing, OutgoingFile
from pi_gateway.plugins.email.providers import account_of
from pi_gateway.plugins.email.quotes import divided, quoted_letters
from pi_gateway.plugins.email.reading import UNREADABLE, read
from pi_gateway.plugins.email.settings import EmailSettings
from pi_gateway.plugins.email.threads import Heading, Place, Threads
from pi_gateway.plugins.email.writing import written

WROTE = f"On Tue, Jan 5, 2027 at 9:30 AM Bot <{BOT}> wrote:"
QUOTES = {
    "Gmail": f"{WROTE}\n\n> Shall I?\n>",
    "Gmail, wrapped": f"On Tue, Jan 5, 2027 at 9:30 AM Bot <\n{BOT}> wrote:\n\n> Shall I?",
    "Gmail in Chinese": f"<{BOT}> 于2027年1月5日周二 09:30写道：\n\n> Shall I?",
    "Gmail in Japanese": f"2027年1月5日(火) 9:30 <{BOT}>:\n\n> Shall I?",
    "Thunderbird in Spanish": f"El 5/1/27 a las 9:30, {BOT} escribió:\n> Shall I?",
    "Apple": "> On 5 Jan 2027, at 09:30, Bot wrote:\n>\n> Shall I?",
    "Apple in Chinese": f"> 在 2027年1月5日，09:30，{BOT} 写道：\n>\n> Shall I?",
    "Outlook": f"{'_' * 32}\nFrom: {BOT}\nSent: Tuesday\nTo: Pat\nSubject: Job\n\nShall I?",
    "Outlook in Chinese": f"发件人: {BOT}\n发送时间: 2027年1月5日\n主题: Job\n\nShall I?",
    "QQ": f"------&nbsp;原始邮件&nbsp;------\n发件人:&nbsp;{BOT}\n主题:&nbsp;Job\n\nShall I?",
    "QQ, without dashes": f"原始邮件\n发件人：{BOT}\n发件时间：09:30\n主题：Job\n\nShall I?",
    "NetEase's app": f"---- 回复的原邮件 ----\n| 发件人 | {BOT} |\n| 主题 | Job |\nShall I?",
    "NetEase's site": f"在 2027-01-05 09:30:00，{BOT} 写道：\n\nShall I?",
}
SIGNATURES = [
    "",
    "-- \nPat Doe\nHead of things",
    "Sent from my iPhone",
    "Get Outlook for iOS<https://aka.ms/o0ukef>",
    "发自我的iPhone",
    "Best regards,\nPat",
    "Pat Doe\nExample Ltd\n+1 555 0100",
    f"| |\nPat\n|\n|\n{PERSON}\n|",
]
ACCOUNT = account_of(EmailSettings.model_validate({"address": "bot@gmail.com", "password": "x"}))
MESSAGE = Outgoing(to=Address("email", PERSON), text="Hello", key="0" * 32)


def reply(text, subject="Re: Job"):
    return divided(text, subject, is_reply=subject.startswith("Re"), sender=f"Pat Doe {PERSON}")


def with_parts(*parts, kind="mixed", head=b""):
    body = b"".join(b"--cut\r\n" + each + b"\r\n" for each in parts) + b"--cut--\r\n"
    fields = f"From: {PERSON}\r\nContent-Type: multipart/{kind}; boundary=cut\r\n\r\n"
    return head + fields.encode() + body


@pytest.mark.parametrize("client", QUOTES)
def test_answer_or_command_stands_alone_under_any_quote_and_signature(client):
    for typed in ("yes", "是", "2", "/status"):
        for signature in SIGNATURES:
            words = reply(f"{typed}\n\n{signature}\n\n{QUOTES[client]}\n")
            assert (words.own, quoted_letters(words.quote)) == (typed, "ShallI"), signature


def test_answer_is_found_below_the_quote_and_above_one_without_an_introduction():
    assert reply(f"{WROTE}\n> Shall I?\n\nyes\n\n-- \nPat").own == "yes"
    assert reply(f"yes\n\n{WROTE}\n> Shall I?\n\n-- \nPat").own == "yes"
    assert reply("yes\n\n> Shall I?\n> Say so.").own == "yes"


@pytest.mark.parametrize(
    "text",
    [
        f"{WROTE}\n> Which day?\nMonday\n> Which hour?\nNine",
        f"yes\n\n{WROTE}\n> Shall I?\n\nOnly on staging.",
        "yes\n\nif the tests pass",
        "yes\n\nThanks,\nPat\n\nP.S. not before Monday",
        "Apply this:\n\n--- a/x\n+++ b/x\n@@ -1,2 +1 @@\n-- \n-old\n+new",
        "1c1\n< old\n---\n> new",
        "Why?\n\n>>> 1 / 0\n>>> 2 / 0",
        f"Parse this:\n```\n{QUOTES['Outlook']}\n```",
        "/bash cat <<END\n---\nPat\nEND",
        "Book a train.\nFrom: Paris\nTo: Lyon",
        "统计一下\n来自老板邮箱的邮件",
        "Thanks,\nPat",
        "-- \nI typed this inside my signature",
    ],
)
def test_inline_answers_conditions_diffs_and_code_are_kept_whole(text):
    assert reply(text).own == text


@pytest.mark.parametrize("below", ["This mail is confidential.", "Not that.\n> main.py"])
def test_command_never_takes_in_the_quotation_below_it(below):
    for introduction in (WROTE, ""):
        assert reply(f"/bash ls\n\n{introduction}\n> notes.txt\n\n{below}").own == "/bash ls"


def test_answers_typed_into_an_unmarked_quote_make_it_differ_from_the_bots_mail():
    words = reply(f"See below.\n\n{QUOTES['Outlook']} Not yet.")
    assert quoted_letters(words.quote) == "ShallINotyet"


@pytest.mark.parametrize(
    ("subject", "forward"),
    [
        ("Re: Job", f"---------- Forwarded message ---------\nFrom: x\n\nyes\n\n{QUOTES['Gmail']}"),
        ("Look", "Begin forwarded message:\n\n> From: x\n> yes"),
        ("Look", "-------- 转发邮件信息 --------\n发件人：x\n你好"),
        ("FW: Job", QUOTES["Outlook in Chinese"]),
        ("转发：Job", QUOTES["QQ"]),
    ],
)
def test_forward_is_kept_whole_and_apart_from_the_senders_words(subject, forward):
    words = reply(f"What is this?\n\n{forward}", subject)
    assert (words.own, words.forward, words.quote) == ("What is this?", forward, "")


LINES = [*"\n".join([*QUOTES.values(), *SIGNATURES, "```", "> x", "yes", "/new"]).split("\n")]


@given(st.lists(st.sampled_from(LINES), max_size=12), st.sampled_from(["Re: x", "Fwd: x", "x"]))
def test_first_sentence_always_stays_the_senders(lines, subject):
    assert reply("\n".join(["Mend it at 10:30.", *lines]), subject).own.startswith("Mend it")
    assert reply("\n".join(lines), subject).forward in "\n".join(lines)


def test_html_only_mail_is_read_without_its_quote_and_signature():
    page = (
        "<html><head><title>x</title><style>p {color: red}</style></head><body>"
        '<div>See <a href="https://example.com/a_b">this</a> &amp; 2*3</div>'
        '<div class="gmail_signature"><div>Pat</div><img src="https://example.com/logo"></div>'
        f"<div>{WROTE.replace('<', '&lt;')}<br></div><blockquote>Shall I?</blockquote>"
    )
    words = read(compose(None, html=page, subject="Re: Job")).words
    assert words.own == "See this (https://example.com/a_b) & 2*3"
    assert words.quote.endswith("> Shall I?")


def test_html_keeps_lists_tables_code_and_typed_addresses():
    page = (
        '<![odd]><p>Get <a href="https://example.com/">example.com</a> on <s>Monday</s></p>'
        "<ol><li>one<li>two</ol><table><tr><td>苹果</td><td>12</td></tr></table>"
        "<pre>if a:\n    b</pre>R&D"
    )
    assert read(compose(None, html=page)).words.own == (
        "Get example.com on ~~Monday~~\n\n1. one\n2. two\n\n苹果 | 12\n\nif a:\n    b\nR&D"
    )


@pytest.mark.parametrize("label", ["gb2312", "GBK", "x-gbk"])
def test_chinese_is_read_beyond_what_its_label_allows(label):
    text = "朱镕基的𠮷祥物"
    data = text.encode("gb18030")
    # A client may cut its encoded words in the middle of a character.
    halves = (base64.b64encode(each).decode() for each in (data[:3], data[3:]))
    words = "\r\n ".join(f"=?{label}?B?{each}?=" for each in halves).encode()
    for spelled in (words, data):
        mail = read(
            with_parts(
                f"Content-Type: text/plain; charset={label}\r\n\r\n".encode() + data,
                b'Content-Type: application/pdf; name="' + spelled + b'.pdf"\r\n\r\n%PDF',
                head=b"Subject: " + spelled + b"\r\n",
            )
        )
        assert (mail.subject, mail.words.own, mail.files[0].name) == (text, text, f"{text}.pdf")


def test_wrapped_command_is_joined_again():
    part = b"Content-Type: text/plain; format=flowed\r\n\r\n/bash echo one \r\ntwo\r\n-- \r\nPat"
    assert read(with_parts(part)).words.own == "/bash echo one two"


@pytest.mark.parametrize(
    ("plain", "page", "typed"),
    [
        ("/bash rm a\n./b.sh", "<div>/bash rm a ./b.sh</div>", "/bash rm a ./b.sh"),
        ("/bash a\nb", "<div>/bash a</div><div>b</div>", "/bash a\nb"),
        ("a &gt; b &amp;&amp; c", "a &gt; b &amp;&amp; c", "a > b && c"),
        ("是&nbsp;", "<div>是&nbsp;</div>", "是"),
    ],
)
def test_words_are_read_as_typed_where_the_plain_form_changes_them(plain, page, typed):
    assert read(compose(plain, html=page)).words.own == typed


def test_inline_picture_is_a_file_unless_it_would_spoil_an_answer():
    picture = b"Content-Type: image/png\r\nContent-ID: <logo>\r\n\r\npixels"
    head = b"Subject: Re: Job\r\n"
    mail = read(with_parts(b"\r\nWhat is", picture, b"\r\nthis?", head=head))
    assert (mail.words.own, [each.name for each in mail.files]) == ("What is\nthis?", ["file.png"])
    assert read(with_parts(b"\r\nyes", picture, kind="related", head=head)).files == []


def test_attached_mail_is_a_forward_with_its_files():
    inner = b"Content-Type: message/rfc822\r\n\r\n" + compose("/new", files=[("a.txt", b"a")])
    mail = read(with_parts(b"\r\nLook", inner))
    assert mail.words.own == "Look" and mail.enclosed[0].endswith("\n\n/new")
    assert [each.data for each in mail.files] == [b"a"]


PIECES = [b"Content-Type: ", b"Content-Transfer-Encoding: base64", b"text/html", b"message/rfc822"]
PIECES += [
    b"multipart/mixed",
    b"; boundary=cut",
    b"; charset=",
    b"; name*=",
    b"utf-7",
    b"''",
    b"\0",
]
PIECES += [b"\r\n", b"\r\n\r\n", b"--cut", b"\xff", b"+2AA-", b"<div>", b"=?x?b?A?=", b"hex"]


@given(st.lists(st.sampled_from(PIECES), max_size=20).map(b"".join))
def test_any_body_is_read_as_text_that_can_be_stored(part):
    mail = read(with_parts(b"\r\nHello", part))
    text = "".join([mail.words.own, *mail.enclosed, *(each.name for each in mail.files)])
    assert text.encode().startswith((b"Hello", UNREADABLE.encode()))


@given(st.lists(st.sampled_from([*'\r\n\x0b\x85\u2028\0"é中 a', "Bcc: x", "=?utf-8?q?=0A?="])))
def test_no_subject_or_file_name_adds_a_header_field(pieces):
    text = "".join(pieces)
    file = OutgoingFile(to=MESSAGE.to, key="", name=text, mime_type="message/rfc822", data=b"x")
    for heading in (
        None,
        Heading(read(compose(subject=" ".join(text.split("\0")[0].split()))).subject, []),
    ):
        data = written(ACCOUNT, PERSON, replace(MESSAGE, text=text, files=(file,)), heading).data
        mail = email.message_from_bytes(data, policy=default)
        assert not any("Bcc" in part or part.defects for part in mail.walk())
        assert [each.get_content() for each in mail.iter_attachments()] == [b"x"]
        assert data.isascii() and max(map(len, data.splitlines())) <= 998


class Records(dict):
    async def get(self, key):
        return super().get(key)

    async def put(self, key, value):
        self.pop(key) if value is None else self.update({key: value})

    async def scan(self, prefix, *, last, before):
        keys = sorted(k for k in self if k.startswith(prefix) and (k < before or not before))
        return {key: self[key] for key in keys[-last:]}


@pytest.mark.anyio
async def test_reply_finds_its_question_although_the_server_replaced_the_message_id():
    qq = account_of(EmailSettings.model_validate({"address": "1@qq.com", "password": "x"}))
    threads, question = Threads(Records()), replace(MESSAGE, awaits_answer=True, unprompted=True)
    sent = written(qq, PERSON, question, None)
    id = await threads.note_sending(PERSON, question, sent.subject, sent.text)
    references = f"{email.message_from_bytes(sent.data)['References']} <tencent_1@qq.com>"
    place = await threads.place(read(compose(references=references)))
    assert (place.thread, place.parent.id, place.parent.is_question) == ("", id, True)


@pytest.mark.anyio
async def test_records_are_pruned_by_age():
    threads = Threads(records := Records({"cursor/x": {}}))
    records |= {f"record/sent/{n}": {"at": 0} for n in range(1200)}
    await threads.note_taken(read(first := compose(message_id="<1@home.test>")), "a-thread")
    await threads.prune()
    assert len(records) == 3 and await threads.was_taken(read(first))
    sequel = read(compose(in_reply_to="<1@home.test>"))
    assert await threads.place(sequel) == Place("a-thread", is_new=False)
