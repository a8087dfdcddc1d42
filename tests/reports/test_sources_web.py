"""Fetching and web search. The only socket that is opened leads to this file's own server."""

import gzip
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import anyio
import httpx2
import pytest

from pi_gateway.plugins.reports.settings import ReportSettings
from pi_gateway.plugins.reports.sources import fetching, providers, urls
from pi_gateway.plugins.reports.sources.collecting import collect
from pi_gateway.plugins.reports.sources.passage import Unreadable
from pi_gateway.plugins.reports.sources.web_search import search_web

pytestmark = pytest.mark.anyio
PUBLIC = "93.184.216.34"


def offline(answer, **addresses):
    """A fetcher whose resolver and transport are made up, and the requests that it makes."""
    requests = []

    async def resolve(host):
        return addresses.get(host, [PUBLIC])

    def handle(request):
        requests.append(request)
        return answer(request)

    return fetching.Fetcher([], resolve, lambda: httpx2.MockTransport(handle)), requests


def redirect(to):
    return httpx2.Response(302, headers={"Location": to})


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "10.0.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1", "0.0.0.0"),
        *("224.0.0.1", "::1", "::", "fe80::1", "fd00::1", "fec0::1", "::ffff:10.0.0.1"),
        *("::10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::"),
    ],
)
async def test_no_url_or_redirect_leads_to_a_private_address(address):
    fetcher, requests = offline(lambda _: redirect("//inside/"), inside=[PUBLIC, address])
    for url in ("http://inside/", "http://outside/"):
        with pytest.raises(Unreadable, match="inside is not a public address"):
            await fetcher.fetch(url)
    assert [request.headers["Host"] for request in requests] == ["outside"]


async def test_the_checked_address_is_used_and_a_password_stays_with_its_host():
    answers = iter([redirect("/b"), redirect("https://two/"), httpx2.Response(200, text="Hi")])
    fetcher, requests = offline(lambda _: next(answers), two=["2606:2800::1"])
    assert (await fetcher.fetch("https://me:pw@one:8443/a")).data == b"Hi"
    assert [
        (str(r.url), r.headers["Host"], r.extensions["sni_hostname"], "Authorization" in r.headers)
        for r in requests
    ] == [
        (f"https://{PUBLIC}:8443/a", "one:8443", "one", True),
        (f"https://{PUBLIC}:8443/b", "one:8443", "one", True),
        ("https://[2606:2800::1]/", "two", "two", False),
    ]


@pytest.mark.parametrize(
    ("proxy", "url", "route"),
    [
        ("http://proxy:1", "https://a/", ("http://proxy:1", "a")),
        ("http://proxy:1", "http://a/", (None, PUBLIC)),
        ("socks5h://proxy:1", "http://a/", ("socks5h://proxy:1", PUBLIC)),
        ("http://proxy:1", "http://listed/", ("http://proxy:1", "listed")),
        ("http://proxy:1", "https://exempt/", (None, PUBLIC)),
    ],
)
async def test_a_proxy_looks_up_only_names_that_cannot_lead_inside(proxy, url, route):
    routes = []

    def transport(proxy=None):
        def handle(request):
            routes.append((proxy, request.url.host))
            return redirect("https://inside/")

        return httpx2.MockTransport(handle)

    resolve = offline(None, inside=["10.0.0.1"])[0].resolve
    fetcher = fetching.Fetcher(["listed"], resolve, transport, {"all": proxy, "no": "exempt"})
    with pytest.raises(Unreadable, match="inside is not a public address"):
        await fetcher.fetch(url)
    assert routes == [route]


@pytest.mark.parametrize(
    ("to", "why"), [("/", "redirects more"), ("ftp://a/", "valid"), ("http://a:99999/", "valid")]
)
async def test_bad_redirects_are_refused(to, why):
    with pytest.raises(Unreadable, match=why):
        await offline(lambda _: redirect(to))[0].fetch("http://a/")


async def test_a_page_that_never_comes_is_given_up(monkeypatch):
    monkeypatch.setattr(fetching, "SECONDS", 0.05)
    with pytest.raises(Unreadable, match="took more than"):
        await offline(lambda _: anyio.sleep_forever())[0].fetch("http://a/")


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://me:p@ss@a.example/x?id=1&api_key=k#top", "https://a.example/x?id=1#top"),
        ("https://me:p/s@a.example/x#access_token=t", "https://a.example/x"),
        ("https://a.example:8443/@me?keyword=k", "https://a.example:8443/@me?keyword=k"),
    ],
)
def test_shown_urls_hold_no_secrets(url, shown):
    assert urls.redacted(url) == shown


class Site(BaseHTTPRequestHandler):
    """Some pages, and each search service below its name."""

    def do_GET(self):
        path, query = urlsplit(self.path).path, dict(parse_qsl(urlsplit(self.path).query))
        if path == "/page":
            self.answer(200, b"The whole page.", "text/plain")
        elif path == "/bomb":
            self.answer(200, bytes(21 * 2**20), "text/plain")
        elif path == "/searxng/search" and query["format"] == "json" and query["q"]:
            self.search({"results": self.results("content")})
        elif path == "/brave/res/v1/web/search" and len(query["q"].split()) <= 50:
            found = {"web": {"results": self.results("description")}}
            if self.headers["X-Subscription-Token"] == "key":
                self.search(found)
            else:
                self.answer(422, b'{"error": {"code": "SUBSCRIPTION_TOKEN_INVALID"}}')
        elif path == "/picky/res/v1/web/search":
            self.answer(422, b'{"error": {"code": "VALIDATION"}}')
        else:
            self.answer({"/html-only/search": 403, "/garbled/search": 200}.get(path, 404))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path in ("/432/search", "/433/search"):
            return self.answer(int(self.path[1:4]))
        assert self.path == "/tavily/search" and len(body["query"]) <= 400
        return self.search(
            {"results": self.results("content")}, self.headers["Authorization"] == "Bearer key"
        )

    def results(self, snippet):
        date = {"searxng": "publishedDate", "tavily": "published_date", "brave": "page_age"}
        found = {snippet: "A &amp; B", date[self.path.split("/")[1]]: "2019-07-31T09:00:00"}
        return [
            {"title": name, "url": f"http://{self.headers['Host']}/{name}", **found}
            for name in ("page", "gone")
        ]

    def search(self, found, allowed=True):
        status = 401 if not allowed else next(self.server.statuses, 200)
        self.answer(status, json.dumps(found).encode())

    def answer(self, status, body=b"", media_type="application/json"):
        self.send_response(status)
        self.send_header("Content-Type", media_type)
        self.send_header("Content-Encoding", "gzip")
        self.end_headers()
        self.wfile.write(gzip.compress(body, 1))

    def log_message(self, *_):
        pass


@pytest.fixture
def site(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(providers, "_PAUSES", (0,))
    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as server:
        server.statuses = iter([429])
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def settings(**search):
    return ReportSettings.model_validate({"privateHosts": ["127.0.0.1"], "search": search or None})


async def test_urls_are_collected_without_their_passwords(site):
    named = [f"http://me:hunter2@{site}/{name}" for name in ("page", "gone", "bomb")]
    found = await collect(named, settings(), "en", lambda path: False)
    assert [(p.url, p.text) for p in found.passages] == [(f"http://{site}/page", "The whole page.")]
    assert found.skipped == [
        f"http://{site}/gone: the server answered HTTP 404",
        f"http://{site}/bomb: it is larger than 20 MB",
    ]
    assert "hunter2" not in repr(found)


@pytest.mark.parametrize("provider", ["searxng", "tavily", "brave"])
async def test_search_waits_out_a_rate_limit_and_gives_pages_or_snippets(site, provider):
    search = settings(provider=provider, url=f"http://{site}/{provider}", apiKey="key")
    found = await search_web(search, "solar " * 100)
    assert [(p.source, p.text) for p in found] == [("page", "The whole page."), ("gone", "A & B")]
    assert {p.date for p in found} == {"2019-07-31"}


@pytest.mark.parametrize(
    ("provider", "path", "why"),
    [
        ("searxng", "html-only", "search.formats"),
        ("searxng", "garbled", "did not answer with results"),
        ("tavily", "tavily", "refused the apiKey$"),
        ("tavily", "432", "usage limit"),
        ("tavily", "433", "usage limit"),
        ("brave", "brave", "refused the apiKey$"),
        ("brave", "picky", "HTTP 422"),
    ],
)
async def test_a_failed_search_says_why(site, provider, path, why):
    with pytest.raises(Unreadable, match=why):
        await search_web(settings(provider=provider, url=f"http://{site}/{path}", apiKey="no"), "q")
