import json

import pytest
from platforms import wechat_fixtures
from platforms.wechat import EXPIRED, WeChat
from platforms.wechat_fixtures import greet, post, why_held
from proxy import Proxy, make_certificate

from pi_gateway.core import Misconfigured
from pi_gateway.gateway.testing import conformance, eventually
from pi_gateway.gateway.testing.conformance import connect, health, settle
from pi_gateway.plugins.wechat import login
from pi_gateway.plugins.wechat.channel import WeChatChannel
from pi_gateway.plugins.wechat.settings import WeChatSettings

platform = wechat_fixtures.platform
LOG_IN = "pi-gateway channel login wechat"


class TestWeChat(conformance.ChannelConformance):
    def test_markdown_becomes_the_platforms_own_and_pings_nobody(self, gateway, platform):
        """As inherited, except that literal marks come as code, since WeChat has no escapes."""
        connect(gateway, platform)
        gateway.model.expect(
            "**标题：**正文 `a<b` [docs](https://example.com/a?b=1&c=2)"
            " 1 < 2 & <b>3</b> snake_case_name *斜体*\n\n| 名称 | n |\n|---|---|\n| 苹果 | 12 |"
        )
        platform.say("show me")
        message = platform.wait_for("正文")
        assert {("bold", "标题："), ("code", "a<b")} <= set(message.styles)
        assert ("link", "https://example.com/a?b=1&c=2") in message.styles
        assert "1 < 2 & <b>3</b> snake_case_name 斜体" in message.text
        assert message.text.endswith("| 名称 | n |\n| 苹果 | 12 |")
        literal = "*not* **bold** _x_ `x` <i>y</i> [a](b) @everyone"
        assert post(gateway, platform.person, literal, markdown=False) == "delivered"
        assert {style for style, _ in platform.wait_for(literal).styles} == {"code"}


def log_in(gateway, platform, *options, typed=None):
    gateway.configure({"channels": {"wechat": {"loginUrl": platform.url}}})
    command = "channel", "login", "wechat", *options
    return gateway.cli(*command, input=typed) if typed else gateway.cli_in_process(*command)


def written(gateway):
    return json.loads(gateway.config_path.read_text())


@pytest.mark.fast
def test_login_goes_through_every_state_and_lets_in_whoever_scanned(gateway, platform):
    with WeChat() as regional:
        platform.login_steps = ["wait", "expired", "verify_code_blocked", "newer", regional]
        regional.login_steps = ["need_verifycode"]
        done = log_in(gateway, platform, "--owner", typed=f"0000\n{regional.digits}\n")
        assert done.returncode == 0, done.stderr
        assert len(platform.qr_codes) == 3 and all(c in done.stdout for c in platform.qr_codes)
        for words in ("已过期", "has expired", "次数太多", "数字不对", "do not match", "confirm"):
            assert words in done.stdout
        assert regional.token not in done.stdout + done.stderr
        config = written(gateway)
        assert config["owners"] == [f"wechat:{regional.person}"]
        assert config["channels"]["wechat"] == {
            "loginUrl": platform.url,
            "baseUrl": regional.url,
            "botToken": regional.token,
            "allowFrom": [regional.person],
        }
        gateway.config = config
        connect(gateway, regional)
        greet(regional)
        assert not platform.calls["getupdates"]


@pytest.mark.fast
@pytest.mark.parametrize(
    "steps, said",
    [
        (["expired"] * 3, "none of 3 codes"),
        (["binded_redirect"], "gave no token"),
        ([{"status": "confirmed"}], "gave no token"),
        ([{"status": "confirmed", "bot_token": "t", "baseurl": "ftp://127.0.0.1"}], "https"),
        ([503] * 5, "check the network"),
    ],
)
def test_login_that_fails_says_why_and_writes_nothing(gateway, platform, monkeypatch, steps, said):
    monkeypatch.setattr(login, "_PAUSE_SECONDS", 0)
    platform.login_steps = list(steps)
    done = log_in(gateway, platform)
    assert done.returncode and said in done.stderr
    assert written(gateway)["channels"]["wechat"] == {"loginUrl": platform.url}


@pytest.mark.fast
def test_second_scan_keeps_a_working_login_and_replaces_an_expired_one(gateway, platform):
    platform.is_bound, token = True, platform.token
    gateway.configure({"channels": {"wechat": platform.config()}})
    assert "already connected" in log_in(gateway, platform).stdout
    assert written(gateway)["channels"]["wechat"]["botToken"] == token
    platform.refuse_token = True
    assert log_in(gateway, platform).returncode == 0
    assert written(gateway)["channels"]["wechat"]["botToken"] == platform.token != token


@pytest.mark.fast
def test_block_without_a_token_says_how_to_sign_in(gateway, platform):
    gateway.start({"channels": {"wechat": {"loginUrl": platform.url}}})
    assert LOG_IN in eventually(lambda: health(gateway, platform)["error"])
    assert LOG_IN in gateway.cli("status").stdout and not platform.calls


@pytest.mark.fast
def test_expired_login_tells_the_owner_elsewhere_and_asks_once_an_hour(gateway, platform, telegram):
    owners = [f"wechat:{platform.person}", f"telegram:{telegram.person}"]
    connect(gateway, platform, {"owners": owners, "channels": {"telegram": telegram.config()}})
    greet(platform)
    telegram.say("hi")
    telegram.wait_for("echo: hi")
    settle(gateway)
    platform.refuse_token = True
    assert "微信登录已失效" in telegram.wait_for(LOG_IN).text
    assert health(gateway, platform)["state"] == "failed"
    calls = platform.calls.total()
    for _ in range(11):
        gateway.advance(301)
    assert platform.calls.total() == calls
    platform.refuse_token = False
    platform.say("still there?")
    gateway.advance_until(lambda: platform.calls.total() > calls, 301)
    gateway.advance_until(lambda: "echo: still there?" in platform.texts())
    gateway.stop()


@pytest.mark.fast
def test_new_login_uses_nothing_of_the_old_one(gateway, platform):
    connect(gateway, platform)
    greet(platform)
    settle(gateway)
    old_context = platform.issued_context_tokens[0]
    platform.new_bot()  # The stand-in objects to the old cursor and the old context token.
    gateway.configure({"channels": {"wechat": {"botToken": platform.token}}})
    assert post(gateway, platform.person, "tea") == "queued"
    assert "since its login" in why_held(gateway)
    platform.say("again")
    platform.wait_for("echo: again")
    assert platform.texts() == ["echo: hi", "tea", "echo: again"]
    stored = str(wechat_fixtures.stored(gateway))
    assert old_context not in stored and platform.issued_context_tokens[1] in stored
    assert platform.token not in stored


@pytest.mark.anyio
async def test_check_tests_the_token_without_polling(platform):
    settings = WeChatSettings.model_validate(platform.config())
    channel = WeChatChannel(settings, storage=None)
    assert await channel.check()
    platform.answers["msg/notifystart"] = {"ret": -1}
    assert not await channel.check()
    for expired in (EXPIRED, {"errcode": -14}, 401):
        platform.answers["msg/notifystart"] = expired
        with pytest.raises(Misconfigured, match=LOG_IN):
            await channel.check()
    await channel.close()
    assert set(platform.calls) == {"msg/notifystart"}


@pytest.mark.fast
def test_calls_and_files_go_through_the_proxy(gateway, platform, tmp_path):
    with Proxy(*make_certificate(tmp_path)) as proxy:
        gateway.environment |= {
            "https_proxy": f"http://{proxy.address}",
            "SSL_CERT_FILE": proxy.certificate,
        }
        platform.url = proxy.publish("wechat", platform.url)
        platform.files.url = f"{platform.url}/c2c"
        connect(gateway, platform)
        platform.say("hello", file=("a.txt", b"figures"))
        platform.wait_for("echo:")
        assert [each.read_bytes() for each in gateway.workspace.glob("uploads/*/*")] == [b"figures"]
        gateway.stop()
