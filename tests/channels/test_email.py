"""The email channel in the daemon, against a real Dovecot and an SMTP server on loopback."""

import json
import signal
import time
from datetime import datetime, timedelta
from email.utils import formatdate

import pytest
from imapclient import IMAPClient
from platforms.email import Email
from platforms.email_dovecot import PASSWORD, Dovecot
from platforms.email_mails import BOT, PERSON, STRANGER, compose, key_record, signed, vouched
from proxy import Proxy

from pi_gateway.core import Misconfigured
from pi_gateway.gateway.demo.scripted_model import Call, Say
from pi_gateway.gateway.testing import eventually
from pi_gateway.gateway.testing.conformance import (
    ChannelConformance,
    connect,
    settle,
)
from pi_gateway.plugins.email import providers, receiving, signatures, watching
from pi_gateway.plugins.email.checking import check_account
from pi_gateway.plugins.email.settings import EmailSettings

fast = pytest.mark.fast
pytestmark = pytest.mark.xdist_group("email")

OWNER = {"owners": ["email:Person@Home.test"]}
APPROVALS = OWNER | {"agent": {"approvals": {"tools": ["bash"]}}}
NESTED = b"Content-Type: message/rfc822\r\n\r\n"
ONE_BY_ONE = {"queue": {"mode": "individual"}}


@pytest.fixture(scope="module")
def dovecot():
    with Dovecot() as server:
        yield server


@pytest.fixture
def platform(dovecot):
    with Email(dovecot) as mailbox:
        yield mailbox


@pytest.fixture(autouse=True)
def dns(monkeypatch):
    """The TXT records that a daemon in this process finds. No other is sent signed mail."""
    records = {"s._domainkey.home.test.": key_record()}

    def look_up(name):
        if isinstance(record := records.get(name), Exception):
            raise record
        return record

    monkeypatch.setattr(signatures, "public_key", look_up)
    return records


@pytest.fixture(autouse=True)
def _frequent_polls(monkeypatch):
    """Dovecot holds the news of each mail back for half a second during IDLE."""
    monkeypatch.setattr(watching, "POLL_SECONDS", 0.04)
    monkeypatch.setattr(watching, "_SHORTEST_WAIT", 0)


def keys(**changes):
    return {"channels": {"email": changes}}


def prompt(gateway):
    return gateway.model.requests[-1].texts("user")[-1]


def as_gmail(text, mail):
    """Return a reply as Gmail's app writes it, with a signature and the quoted mail."""
    quote = "\n".join(f"> {line}" for line in mail.text.splitlines())
    return f"{text}\n\n-- \nPat\n\nOn Tue, Jan 5, 2027 at 9:30 AM <{BOT}>\nwrote:\n\n{quote}\n"


class TestEmail(ChannelConformance):
    @pytest.fixture(autouse=True)
    def _pairing(self, request, platform):
        # The suite expects the other channels' default, under which strangers get a code.
        if "stranger" in request.node.name:
            block = platform.config() | {"dmPolicy": "pairing"}
            platform.config = lambda: block


@fast
def test_idle_brings_mail_without_a_poll_and_does_not_delay_a_stop(gateway, platform, monkeypatch):
    monkeypatch.setattr(watching, "POLL_SECONDS", 600)
    connect(gateway, platform)
    platform.write("hello")
    platform.mail_with("hello")
    assert gateway.stop() == 0 and "reconnecting" not in gateway.log


def test_mail_sent_while_the_daemon_is_killed_is_answered_exactly_once(gateway, platform):
    platform.write("from before the set-up")
    connect(gateway, platform)
    gateway.stop(signal.SIGKILL)
    mail = platform.write("are you there?", subject="Hello", message_id="<first@home.test>")
    connect(gateway, platform)
    answer = platform.mail_with("are you there?")
    settle(gateway)
    gateway.stop(signal.SIGKILL)
    platform.deliver(mail)
    platform.write("and now?", answering=answer)
    connect(gateway, platform)
    platform.mail_with("and now?")
    settle(gateway)
    assert len(platform.mails) == len(gateway.model.requests) == 2
    assert answer["In-Reply-To"] == "<first@home.test>"
    assert len(gateway.model.requests[1].said) == 2, "the thread has kept its history"
    with platform.imap() as client:
        client.select_folder("INBOX", readonly=True)
        assert client.search("SEEN") == [] and len(client.search("UNSEEN")) == 4


@fast
def test_each_thread_is_a_conversation_that_nobody_else_can_join(gateway, platform):
    connect(gateway, platform, keys(allowFrom=[PERSON.upper(), STRANGER]))
    long_id = f"<{'x' * 120}+=@home.test>"
    gateway.model.expect("About cats.", "About dogs.", "More cats.", "Who are you?", "Birds.")
    platform.write("the secret is 7", subject="猫的问题", message_id=long_id, reply_to=STRANGER)
    cats = platform.mail_with("About cats.")
    assert prompt(gateway).endswith("\nSubject: 猫的问题\n\nthe secret is 7")
    assert (cats["Subject"], cats.recipients, cats["To"]) == ("Re: 猫的问题", [PERSON], PERSON)
    assert f"In-Reply-To: {long_id}\r\nReferences: {long_id}\r\n".encode() in cats.raw
    assert (cats["Auto-Submitted"], cats["X-Auto-Response-Suppress"]) == ("auto-replied", "All")
    platform.write("and dogs?", subject="Dogs", sender="Person@HOME.test", cc=STRANGER)
    assert platform.mail_with("About dogs.").recipients == [PERSON]
    platform.write(as_gmail("go on", cats), answering=cats, message_id="<second@home.test>")
    more = platform.mail_with("More cats.")
    assert prompt(gateway).splitlines()[1:] == ["go on"]
    assert more["References"].split() == [long_id, cats["Message-ID"], "<second@home.test>"]
    platform.write("what is the secret?", sender=STRANGER, answering=more)
    assert platform.mail_with("Who are you?").recipients == [STRANGER]
    assert "is 7" not in str(gateway.model.requests[-1].body)
    platform.write("also these", answering=more, subject="Birds")
    assert platform.mail_with("Birds.")["Subject"] == "Re: Birds"
    assert "Subject: Birds" in prompt(gateway)
    assert [len(each.said) for each in gateway.model.requests] == [1, 1, 2, 1, 3]


@fast
def test_turn_is_one_mail_with_its_files_and_no_status(gateway, platform):
    gateway.configure(keys(**platform.config()))
    connect(gateway, platform)
    gateway.workspace.mkdir(parents=True, exist_ok=True)
    (gateway.workspace / "表.csv").write_bytes(b"a,b\n")
    gateway.model.expect(
        Say("Let me look.", [Call("send_media", {"path": "表.csv"})]),
        "**Here** it is. ![chart](https://example.com/c.png?leak=1)",
    )
    platform.write("the table, please")
    mail = platform.mail_with("Here it is.")
    settle(gateway)
    assert platform.mails == [mail] and platform.messages[-1].file == ("表.csv", b"a,b\n")
    assert mail.text == mail.shown == "Here it is. chart (https://example.com/c.png?leak=1)"


@fast
def test_commands_and_approvals_work_under_a_quote_and_a_signature(gateway, platform):
    connect(gateway, platform, APPROVALS)
    runs = gateway.workspace / "runs"
    gateway.model.expect(*[Call("bash", {"command": f"echo {n} >> runs"}) for n in "abc"], "Done.")
    platform.write("go", subject="Job")
    first = platform.mail_with("echo a")
    settle_outbox(gateway)
    platform.write(as_gmail("Yes", first), answering=first)
    second = platform.mail_with("echo b")
    settle_outbox(gateway)
    platform.write(as_gmail("yes", first), answering=first)
    platform.mail_with("an earlier question")
    assert runs.read_text() == "a\n"
    from_qq = f"是\n\n发自我的iPhone\n\n------ 原始邮件 ------\n发件人: {BOT}\n\n{second.text}"
    platform.write(from_qq, answering=second, subject="回复：Job")
    third = platform.mail_with("echo c")
    settle_outbox(gateway)
    platform.write(as_gmail("no, that is enough", third), answering=third)
    done = platform.mail_with("Done.")
    assert runs.read_text() == "a\nb\n"
    platform.write(as_gmail("/status\n\nBest regards,\nPat", done), answering=done)
    platform.write("/help", subject="A question")
    platform.write("\n\nSent from my iPhone", subject="/status")
    eventually(lambda: len(platform.mails) == 8)
    assert len(gateway.model.requests) == 4
    assert sum("Model: " in each.text for each in platform.mails) == 2
    assert [each["Subject"] for each in platform.mails if "/stop" in each.text][-1:] == [
        "Re: A question"
    ]


def settle_outbox(gateway):
    eventually(lambda: not gateway.status()["outbox"]["waiting"])


@fast
@pytest.mark.parametrize("keeps_references", [True, False])
def test_unprompted_mail_starts_a_thread_that_can_be_answered(gateway, platform, keeps_references):
    connect(gateway, platform, APPROVALS | keys(allowFrom=[STRANGER]))
    lost = {} if keeps_references else {"references": None, "in_reply_to": "<tencent_1@qq.com>"}
    body = {"to": f"email:{PERSON}", "message": "# The backup failed\n\nThe disk is full."}
    assert gateway.http.post("/api/send", json=body).json()["state"] == "delivered"
    (note,) = platform.mails
    assert (note["Subject"], note["Auto-Submitted"]) == ("The backup failed", "auto-generated")
    assert note["In-Reply-To"] is None
    gateway.model.expect("The second.", Call("bash", {"command": "touch ran"}), "It has run.")
    platform.write(as_gmail("which disk?", note), answering=note, **lost)
    assert platform.mail_with("The second.")["Subject"] == "Re: The backup failed"
    assert "The disk is full." in prompt(gateway)
    platform.write("run it", sender=STRANGER)
    question = platform.mail_with("touch ran")
    assert question.recipients == [PERSON] and question["In-Reply-To"] is None
    settle_outbox(gateway)
    platform.write(as_gmail("yes", question), answering=question, **lost)
    assert platform.mail_with("It has run.").recipients == [STRANGER]
    assert (gateway.workspace / "ran").exists()


@fast
def test_forward_is_given_to_the_agent_and_never_run(gateway, platform):
    connect(gateway, platform, OWNER)
    gateway.model.expect("It is a trick.")
    text = f"---------- Forwarded message ---------\nFrom: {STRANGER}\n\n/bash touch ran"
    platform.write(text, subject="Fwd: Prize")
    platform.mail_with("It is a trick.")
    assert "Forwarded:\n> " in prompt(gateway) and "/bash touch ran" in prompt(gateway)
    assert not (gateway.workspace / "ran").exists()


@fast
def test_strangers_forgeries_and_machines_get_no_mail_and_block_nothing(gateway, platform):
    connect(gateway, platform, ONE_BY_ONE)
    genuine = signed(compose("signed by hand", subject="Once"))
    platform.deliver(
        vouched(compose(sender=STRANGER), STRANGER),
        vouched(compose(), STRANGER, results="dmarc=fail header.from=home.test"),
        vouched(compose(sender=BOT), BOT),
        vouched(compose(auto_submitted="auto-replied")),
        vouched(compose(date=formatdate(time.time() - 40 * 86_400))),
        b"\xff\xfe not a mail at all",
        genuine,
        genuine.replace(b"Message-Id: <", b"Message-Id: <again").replace(b"by hand", b"by  hand"),
        vouched(compose("deep")).replace(b"Content-Type", NESTED * 1000 + b"Content-Type"),
    )
    platform.mail_with("cannot be read")
    settle(gateway)
    assert [each.text.split()[-1] for each in platform.mails] == ["hand", "read)"]
    assert f"from {STRANGER}: the address is not admitted; see `allowFrom`" in gateway.log
    assert f"WARNING email: ignoring mail 2 from {PERSON}: its sender is not proven" in gateway.log
    assert "is a copy" in gateway.log and "Traceback" not in gateway.log


@fast
def test_forged_stranger_is_sent_no_pairing_code(gateway, platform):
    connect(gateway, platform, keys(dmPolicy="pairing"))
    platform.deliver(compose(sender=STRANGER))
    platform.write("last")
    platform.mail_with("last")
    assert len(platform.mails) == 1


@fast
def test_loop_ends_at_the_cap_with_one_notice(gateway, platform, monkeypatch):
    monkeypatch.setattr(receiving, "MAX_MAILS", {3600: 2, 86_400: 10})
    connect(gateway, platform, keys(allowFrom=[PERSON, STRANGER]))
    platform.deliver(*(vouched(compose(f"round {n}")) for n in range(5)))
    platform.write("someone else", sender=STRANGER)
    platform.mail_with("someone else")
    settle(gateway)
    notices = [each for each in platform.texts() if "may be a loop" in each]
    assert len(notices) == 1 and len(platform.texts()) == len(gateway.model.requests) == 3


@fast
def test_mail_waits_for_dns_without_holding_up_the_rest(gateway, platform, dns, monkeypatch):
    monkeypatch.setattr(watching, "_RETRY_SECONDS", (0,) * 100)
    connect(gateway, platform)
    dns["s._domainkey.home.test."] = signatures.KeyUnavailable("DNS is down")
    platform.deliver(signed(compose("delayed")), vouched(compose("prompt")))
    platform.mail_with("prompt")
    gateway.stop()
    assert len(platform.mails) == 1 and "will be tried again: DNS is down" in gateway.log
    dns["s._domainkey.home.test."] = key_record()
    connect(gateway, platform)
    platform.mail_with("delayed")


@fast
def test_renumbered_folder_brings_only_what_was_missed(gateway, platform):
    old, answered, missed = (vouched(compose(text)) for text in ("old", "answered", "missed"))
    earlier = datetime.now() - timedelta(hours=1)
    with platform.imap() as client:
        client.create_folder("机器人")
    platform.deliver(old, folder="机器人", at=earlier)
    connect(gateway, platform, keys(folder="机器人"))
    platform.deliver(answered, folder="机器人")
    platform.mail_with("answered")
    gateway.stop()
    with platform.imap() as client:
        client.delete_folder("机器人")
        client.create_folder("机器人")
    platform.deliver(missed, answered, folder="机器人")
    platform.deliver(old, folder="机器人", at=earlier)
    connect(gateway, platform)
    platform.deliver(vouched(compose("last")), folder="机器人")
    platform.mail_with("last")
    settle(gateway)
    assert sorted(platform.texts()) == ["echo: answered", "echo: last", "echo: missed"]
    assert "renumbered" in gateway.log


@fast
def test_files_of_several_mails_are_fetched_and_a_huge_mail_keeps_its_words(
    gateway, platform, monkeypatch
):
    monkeypatch.setattr(receiving, "MAX_MAIL_BYTES", 50_000)
    monkeypatch.setattr(receiving, "_START_BYTES", 5000)
    connect(gateway, platform)
    gateway.stop()
    for n in "ab":
        platform.write(f"mail {n}", files=[(f"{n}{i}.txt", f"{n}{i}".encode()) for i in range(3)])
    platform.write("a film", files=[("film.bin", bytes(60_000))])
    connect(gateway, platform)
    assert "files are left out" in platform.mail_with("a film").text
    eventually(lambda: len(platform.mails) == 3)
    saved = {each.name: each.read_text() for each in gateway.workspace.glob("uploads/*/*")}
    assert saved == {f"{n}{i}.txt": f"{n}{i}" for n in "ab" for i in range(3)}


@fast
def test_busy_smtp_server_is_tried_again_with_the_same_message_id(gateway, platform):
    connect(gateway, platform)
    platform.smtp_answers.append("451 4.3.0 Try again later")
    platform.write("hello")
    eventually(lambda: "451 4.3.0 Try again later" in gateway.log)
    gateway.advance_until(lambda: platform.mails)
    assert platform.texts() == ["echo: hello"]
    assert platform.tried_ids == [platform.mails[0]["Message-ID"]] * 2


@fast
@pytest.mark.parametrize("offers_id", [True, False])
def test_server_without_idle_is_polled_and_sent_id_only_if_it_offers_that(
    gateway, monkeypatch, offers_id
):
    called = []
    for name in ("login", "id_", "select_folder", "idle"):
        method = getattr(IMAPClient, name)

        def noting(self, *arguments, name=name, real=method, **options):
            if type(self) is not IMAPClient:
                called.append(name)
            return real(self, *arguments, **options)

        monkeypatch.setattr(IMAPClient, name, noting)
    with Dovecot(f"imap_capability = IMAP4rev1{' ID' * offers_id}") as plain, Email(plain) as box:
        connect(gateway, box)
        box.write("hello")
        box.mail_with("hello")
        gateway.stop()
    assert called == ["login", *["id_"] * offers_id, "select_folder"]


@fast
def test_login_writes_a_config_that_works_and_doctor_explains_a_refusal(gateway, platform):
    block = platform.config()
    gateway.configure(keys(enabled=False, username=platform.user))
    answers = ["not an address", BOT.title(), PASSWORD, block["imap"], block["smtp"], BOT, PERSON]
    wrong = "\n".join(answers).replace(PASSWORD, "a-wrong-password")
    refused = gateway.cli("channel", "login", "email", input=wrong)
    assert refused.returncode and "refused the login" in refused.stderr
    assert "a-wrong-password" not in refused.stderr + gateway.config_path.read_text()
    done = gateway.cli("channel", "login", "email", "--owner", input="\n".join(answers))
    assert done.returncode == 0, done.stderr
    config = json.loads(gateway.config_path.read_text())
    del block["authservId"]
    assert config["channels"]["email"] == block | {"enabled": True}
    assert config["owners"] == [f"email:{PERSON}"]
    platform.write("hello")
    report = " ".join(gateway.cli("doctor").stdout.split())
    assert f"the latest mail from {PERSON} is not accepted" in report
    assert "set `authservId`" in report and PASSWORD not in report


@pytest.mark.anyio
class TestConnections:
    @pytest.fixture
    def proxy(self, dovecot, monkeypatch):
        """Gives the servers names, since loopback would be let off TLS."""
        for name in ("https_proxy", "HTTPS_PROXY", "all_proxy", "no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        with Proxy(dovecot.certificate, dovecot.key) as server:
            monkeypatch.setenv("ALL_PROXY", f"socks5://{server.address}")
            monkeypatch.setenv("SSL_CERT_FILE", str(dovecot.certificate))
            yield server

    async def check(self, platform, **changes):
        settings = EmailSettings.model_validate(platform.config() | changes)
        return await check_account(providers.account_of(settings), [])

    def named(self, proxy, scheme, port):
        return proxy.publish(scheme, f"//127.0.0.1:{port}", scheme)

    @pytest.mark.parametrize(("s", "kind"), [("s", "socks5"), ("", "http")])
    async def test_tls_is_verified_on_both_servers(self, platform, proxy, monkeypatch, s, kind):
        proxy.login = "me:a/b"
        monkeypatch.setenv("ALL_PROXY", f"{kind}://me:a%2Fb@{proxy.address}")
        dovecot, smtp_port = platform.dovecot, platform.start_smtp("implicit" if s else "starttls")
        servers = {
            "imap": self.named(proxy, f"imap{s}", dovecot.tls_port if s else dovecot.port),
            "smtp": self.named(proxy, f"smtp{s}", smtp_port),
        }
        assert await self.check(platform, **servers) == {}
        assert len(proxy.asked) == 2
        with pytest.raises(ConnectionError, match=r"add unknown\.proxied\.test to NO_PROXY"):
            await self.check(platform, imap="unknown.proxied.test")
        monkeypatch.delenv("SSL_CERT_FILE")
        for key, url in servers.items():
            with pytest.raises(Misconfigured, match=f"certificate of {key}.* is not trusted"):
                await self.check(platform, **{key: url})

    async def test_password_is_never_sent_in_plain_text_beyond_loopback(self, platform, proxy):
        with pytest.raises(Misconfigured, match="offers no TLS"):
            await self.check(platform, smtp=self.named(proxy, "smtp", platform.smtp_port))
        with Dovecot("ssl = no") as plain, pytest.raises(Misconfigured, match="offers no TLS"):
            await self.check(platform, imap=self.named(proxy, "imap", plain.port))

    async def test_each_mistake_is_named_with_its_remedy(self, platform):
        with pytest.raises(Misconfigured, match="cannot open the `folder`"):
            await self.check(platform, folder="Missing")
        for key, port in (("imap", platform.dovecot.port), ("smtp", platform.smtp_port)):
            with pytest.raises(Misconfigured, match=f"for STARTTLS, set `{key}` to {key}://"):
                await self.check(platform, **{key: f"127.0.0.1:{port}"})
        assert "verifySenders is off" in str(await self.check(platform, verifySenders=False))
        platform.smtp_password = "another"
        with pytest.raises(Misconfigured, match=r"refused the login \(535.*app password"):
            await self.check(platform)
