"""Every connection behind a proxy. The servers have names that only the tests' proxy knows."""

import json
import os
import threading
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import pytest
from platforms.discord import Discord
from platforms.feishu import Feishu
from platforms.slack import Slack
from platforms.telegram import Telegram
from proxy import Proxy, make_certificate

from pi_gateway.core import AudioSettings, proxy_for
from pi_gateway.core.proxies import PROXY_VARIABLE, with_plain_proxies
from pi_gateway.gateway.base.proxies import adopt_proxies
from pi_gateway.gateway.operations.proxies import proxy_findings
from pi_gateway.gateway.pi.proxies import with_proxies_for_pi
from pi_gateway.gateway.testing import eventually
from pi_gateway.gateway.testing.conformance import connect, health
from pi_gateway.plugins.reports.settings import ReportSettings
from pi_gateway.plugins.reports.sources.fetching import Fetcher
from pi_gateway.plugins.reports.sources.passage import Unreadable
from pi_gateway.plugins.reports.sources.web_search import search_web
from pi_gateway.plugins.transcription import Transcription

SPELLINGS = {
    "http": ("HTTPS_PROXY", "me:p@ss/word@{0.address}"),
    "https": ("https_proxy", "https://me:p%40ss%2Fword@{0.tls_address}/"),
    "socks": ("ALL_PROXY", "socks://me:p%40ss%2Fword@{0.address}/"),
}


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    return make_certificate(tmp_path_factory.mktemp("certificate"))


@pytest.fixture
def proxy(certificate):
    with Proxy(*certificate) as proxy:
        yield proxy


@pytest.fixture
def environment(monkeypatch):
    """This process's variables without any proxy, which are put back afterwards."""
    kept = {name: value for name, value in os.environ.items() if not PROXY_VARIABLE.fullmatch(name)}
    monkeypatch.setattr(os, "environ", kept)
    return kept


def behind(proxy, kind):
    name, spelling = SPELLINGS[kind]
    proxy.login = "me:p@ss/word"
    return {name: spelling.format(proxy), "SSL_CERT_FILE": proxy.certificate}


@pytest.mark.fast
@pytest.mark.parametrize("kind", SPELLINGS)
@pytest.mark.xdist_group("feishu")
def test_every_channel_listens_downloads_and_answers_through_the_proxy(gateway, proxy, kind):
    gateway.environment = with_plain_proxies(gateway.environment | behind(proxy, kind))
    with Telegram() as telegram, Discord() as discord, Slack() as slack, Feishu() as feishu:
        platforms = (telegram, discord, slack, feishu)
        for each in platforms:
            each.url = proxy.publish(each.channel, each.url)
        gateway.start({"channels": {each.channel: each.config() for each in platforms}})
        for each in platforms:
            eventually(lambda each=each: health(gateway, each)["state"] == "connected")
            each.say("hello", file=(f"{each.channel}.txt", b"figures"))
        for each in platforms:
            each.wait_for("echo:")
        saved = [file.read_bytes() for file in gateway.workspace.glob("uploads/*/*.txt")]
        assert saved == [b"figures"] * 4
        gateway.stop()


@pytest.mark.fast
def test_channels_own_proxy_takes_the_same_spellings_and_comes_first(gateway, proxy):
    gateway.environment |= {"https_proxy": proxy.address, "SSL_CERT_FILE": proxy.certificate}
    with Discord() as discord:
        discord.url = proxy.publish("discord", discord.url)
        connect(gateway, discord, {"channels": {"discord": {"proxy": f"socks://{proxy.address}/"}}})
        assert set(proxy.asked) == {("socks", "discord.proxied.test")}
        gateway.stop()


@pytest.mark.fast
def test_socket_that_the_proxy_refuses_says_so_without_the_password(gateway, proxy, monkeypatch):
    gateway.environment = with_plain_proxies(gateway.environment | behind(proxy, "http"))
    monkeypatch.setattr(Discord, "socket_url", "wss://unknown.proxied.test")
    with Discord() as discord:
        gateway.start({"channels": {"discord": discord.config()}})
        error = eventually(lambda: health(gateway, discord)["error"])
        assert error == "the proxy answered 403 Forbidden" and "p%40ss" not in gateway.log
        assert set(proxy.asked) == {("http", "unknown.proxied.test")}, "loopback went direct"


class Services(BaseHTTPRequestHandler):
    """A transcription server, a search service and the page that it finds."""

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.answer(json.dumps({"text": "Spoken."}))

    def do_GET(self):
        found = {"results": [{"title": "A", "url": "https://site.proxied.test/page"}]}
        self.answer("The page." if self.path == "/page" else json.dumps(found))

    def answer(self, text):
        self.send_response(200)
        self.send_header("Content-Type", "text/plain")
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())


@pytest.mark.anyio
@pytest.mark.parametrize("kind", SPELLINGS)
async def test_transcription_search_and_pages_use_the_proxy_unless_local(environment, proxy, kind):
    environment |= behind(proxy, kind)
    adopt_proxies()
    with ThreadingHTTPServer(("127.0.0.1", 0), Services) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        local = f"http://127.0.0.1:{server.server_port}"
        remote = proxy.publish("site", local)
        for url in (local, remote):
            assert not proxy.asked
            audio = AudioSettings.model_validate({"baseUrl": url})
            assert await Transcription(None, None).transcribe(audio, "a.ogg", b"Ogg") == "Spoken."
        search = {"provider": "searxng", "url": remote}
        settings = {"search": search, "privateHosts": ["site.proxied.test"]}
        found = await search_web(ReportSettings.model_validate(settings), "q")
        assert [passage.text for passage in found] == ["The page."]
        server.shutdown()


@pytest.mark.anyio
async def test_proxy_that_speaks_no_socks_costs_a_report_only_that_source(environment, proxy):
    environment["all_proxy"], proxy.speaks_socks = f"socks5h://{proxy.address}", False
    search = {"provider": "searxng", "url": "https://site.proxied.test"}
    with pytest.raises(Unreadable, match="searxng"):
        await search_web(ReportSettings.model_validate({"search": search}), "q")
    fetcher = Fetcher(["site.proxied.test"], proxies={"all": environment["all_proxy"]})
    with pytest.raises(Unreadable, match="proxied"):
        await fetcher.fetch(search["url"])


def test_settings_of_macos_exempt_loopback_and_are_not_given_to_pi(environment, monkeypatch):
    def on_macos():
        return urllib.request.getproxies_environment() or {"http": "http://proxy.test:3128"}

    monkeypatch.setattr(urllib.request, "getproxies", on_macos)
    adopt_proxies()
    assert proxy_for("ws://chat.test", on_macos()) == "http://proxy.test:3128"
    assert "127.0.0.1" in on_macos()["no"].split(",")
    assert not any(map(PROXY_VARIABLE.fullmatch, with_proxies_for_pi(environment)))


@pytest.mark.anyio
@pytest.mark.parametrize("name", ["ALL_PROXY", "all_proxy", "https_proxy"])
async def test_variable_that_cannot_work_fails_only_what_needs_it(environment, caplog, name):
    environment[name], why = "socks4://me:hunter2@127.0.0.1:1", f"{name} cannot be used"
    (finding,) = proxy_findings(dict(environment), offline=True)
    assert finding.verdict == "warning" and why in finding.text
    adopt_proxies()
    assert why in caplog.text and "hunter2" not in caplog.text + finding.text
    proxies, remote = urllib.request.getproxies(), "https://site.proxied.test"
    assert proxy_for("ws://127.0.0.1", proxies) is None
    with pytest.raises(ConnectionError, match=why):
        proxy_for("wss://site.proxied.test", proxies)
    with pytest.raises(httpx2.ProxyError, match=why):
        audio = AudioSettings.model_validate({"baseUrl": remote})
        await Transcription(None, None).transcribe(audio, "a.ogg", b"Ogg")
    with pytest.raises(Unreadable, match=why):
        await Fetcher(["site.proxied.test"], proxies=proxies).fetch(remote)
    with pytest.raises(Unreadable, match=why):
        search = {"provider": "searxng", "url": remote}
        await search_web(ReportSettings.model_validate({"search": search}), "q")


def test_doctor_says_which_proxy_is_used_and_whether_it_answers(certificate):
    def findings(variables, offline=False):
        return [(each.verdict, each.text) for each in proxy_findings(variables, offline=offline)]

    with Proxy(*certificate) as proxy:
        both = dict.fromkeys(("http_proxy", "HTTPS_PROXY"), f"me:hunter2@{proxy.address}")
        fine = [("ok", f"http://{proxy.address}, from http_proxy and HTTPS_PROXY")]
        assert findings(both | {"ALL_PROXY": "socks4://unused"}) == fine
        ((verdict, text),) = findings(behind(proxy, "socks"))
        assert verdict == "warning" and "pi cannot send" in text and "word" not in text
    ((verdict, text),) = findings(both)
    assert verdict == "broken" and "does not answer" in text and "hunter2" not in text
    assert findings(both, offline=True) == fine and findings({}) == []
