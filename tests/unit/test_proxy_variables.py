"""How the proxy variables are read, and what pi and the installers are given. Nothing connects."""

from contextlib import suppress
from urllib.parse import quote, unquote, urlsplit

import httpx2
import pytest
from httpx2._utils import URLPattern, get_environment_proxies
from hypothesis import given
from hypothesis import strategies as st
from support import write
from websockets.proxy import parse_proxy

from pi_gateway.core.config.redaction import Redactor, secrets_among
from pi_gateway.core.proxies import LOOPBACK, proxy_for, proxy_url, with_plain_proxies
from pi_gateway.gateway.pi.proxies import with_proxies_for_installers, with_proxies_for_pi

PROXY = "http://proxy.test:3128"
SOCKS = "socks5h://proxy.test:1080"


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("proxy.test:3128", PROXY),
        (' "HTTP://Proxy.test:3128/"\n', PROXY),
        ("socks://proxy.test:1080/", SOCKS),
        ("socks5://proxy.test", SOCKS),
        (SOCKS, SOCKS),
        ("https://proxy.test", "https://proxy.test:443"),
        ("[::1]:8080", "http://[::1]:8080"),
        ("me@proxy.test", "http://me:@proxy.test:80"),
        (r"CORP\me:p@s/s#1!@proxy.test:80", "http://CORP%5Cme:p%40s%2Fs%231!@proxy.test:80"),
    ],
)
def test_usual_spellings_are_understood(written, read):
    assert proxy_url(written) == read


@pytest.mark.parametrize(
    "written",
    ["socks4://{}a:1", "{}a:99999", "{}a:port", "http://{}", "http://{}a/proxy.pac", "{}300.1.1.1"],
)
def test_spelling_that_cannot_work_names_its_variable_and_not_its_password(written):
    with pytest.raises(ConnectionError, match=r"^https_proxy cannot be used") as raised:
        with_plain_proxies({"https_proxy": written.format("me:hunter2@")})
    assert "hunter2" not in str(raised.value)


PIECES = [*"@:/[].%*,; a1é", "://", "socks", "http", "::1", "proxy.test", ":80", "10.0.0.0", "/8"]
JUMBLES = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)


@given(JUMBLES)
def test_whatever_is_accepted_suits_the_libraries_and_stays_the_same(text):
    url = PROXY
    with suppress(ValueError):
        url = proxy_url(text)
    assert proxy_url(url) == url
    assert httpx2.Proxy(url).url.host == parse_proxy(url).host


@given(st.text(min_size=1))
def test_any_escaped_password_is_kept(password):
    url = proxy_url(f"me:{quote(password, safe='')}@proxy.test:1")
    assert unquote(urlsplit(url).password) == password


@given(JUMBLES)
def test_no_list_of_exceptions_sends_loopback_or_fails(no_proxy):
    plain = with_plain_proxies({"ALL_PROXY": PROXY, "NO_PROXY": no_proxy})
    assert proxy_for("http://127.0.0.1", {"all": PROXY, "no": plain["no_proxy"]}) is None
    assert proxy_for("http://other.test", {"all": PROXY, "no": no_proxy}) in (PROXY, None)


@pytest.mark.parametrize(
    ("no_proxy", "direct", "proxied"),
    [
        ("", "localhost:1 a.localhost 127.0.0.1 127.8.0.1 [::1]:1 0.0.0.0", "localhost.test"),
        ("10.0.0.0/8, fd00::/8", "10.1.2.3:8080 [fd00::1]", "11.0.0.1 [fe00::1]"),
        ("192.168.*;172.16/12;<local>", "192.168.1.2 172.17.0.1", "192.169.0.1 172.32.0.1"),
        ("['Corp.test', '*.lan']", "corp.test a.corp.test nas.lan", "acorp.test plan"),
        (".corp.test http://wiki.test/", "a.corp.test wiki.test", "other.test"),
        ("a.test:8080,[fd00::1]:81,[fd00::2]", "a.test:8080 [fd00::1]:81 [fd00::2]", "a.test"),
        ("a.test, *", "b.test 10.0.0.1", ""),
    ],
)
def test_sockets_and_requests_skip_the_proxy_for_the_same_hosts(
    monkeypatch, no_proxy, direct, proxied
):
    plain = with_plain_proxies({"ALL_PROXY": PROXY, "NO_PROXY": no_proxy})
    assert with_plain_proxies(plain) == plain
    monkeypatch.setattr("os.environ", plain)
    mounts = {URLPattern(key): url for key, url in get_environment_proxies().items()}
    for host, wanted in [(h, None) for h in direct.split()] + [(h, PROXY) for h in proxied.split()]:
        matching = sorted(each for each in mounts if each.matches(httpx2.URL(f"https://{host}")))
        assert (mounts[matching[0]] if matching else None) == wanted, host
        assert proxy_for(f"wss://{host}", {"all": PROXY, "no": no_proxy}) == wanted, host


def test_password_of_a_proxy_is_a_secret_escaped_or_not():
    redact = Redactor(secrets_among(with_plain_proxies({"ALL_PROXY": "me:p@ssword@proxy.test"})))
    assert redact("p@ssword p%40ssword proxy.test") == "******** ******** proxy.test"


def test_lower_case_wins_and_both_lists_of_exceptions_count():
    given = {"https_proxy": SOCKS, "HTTPS_PROXY": PROXY, "http_proxy": "", "HTTP_PROXY": PROXY}
    direct = ",".join(["a.test", "b.test", *LOOPBACK])
    assert with_plain_proxies(given | {"no_proxy": "a.test", "NO_PROXY": "b.test"}) == {
        **dict.fromkeys(("https_proxy", "HTTPS_PROXY"), "socks5://proxy.test:1080"),
        **dict.fromkeys(("no_proxy", "NO_PROXY"), direct),
    }


def test_pi_and_npm_get_a_lone_socks_proxy_under_a_name_that_they_read(tmp_path):
    given = {"ALL_PROXY": "socks://proxy.test:1080/", "PI_CODING_AGENT_DIR": str(tmp_path)}
    for_pi = with_proxies_for_pi(given)
    assert (for_pi["HTTP_PROXY"], for_pi["ALL_PROXY"]) == ("socks5://proxy.test:1080", SOCKS)
    assert not for_pi.keys() & {"http_proxy", "https_proxy", "HTTPS_PROXY"}
    assert with_proxies_for_installers(given)["https_proxy"] == SOCKS
    assert with_proxies_for_installers({"https_proxy": SOCKS})["https_proxy"] == SOCKS


def test_pi_is_told_each_of_its_servers_that_lies_in_an_exempt_range(tmp_path):
    servers = ["http://10.0.0.2:8000/v1", "http://[fd00::2]/v1", "http://11.0.0.2", "http://1.2"]
    write(tmp_path / "models.json", {"providers": [{"baseUrl": url} for url in servers]})
    given = {"HTTP_PROXY": PROXY, "NO_PROXY": "10.*,fd00::/8", "A_BASE_URL": "http://10.0.0.3"}
    given["PI_CODING_AGENT_DIR"] = str(tmp_path)
    direct = with_proxies_for_pi(given, "http://127.0.0.2:1/v1")["no_proxy"].split(",")
    assert direct[-4:] == ["127.0.0.2", "10.0.0.2", "fd00::2", "10.0.0.3"]


def test_proxy_in_pis_own_settings_spares_loopback_too(tmp_path):
    given = {"PI_CODING_AGENT_DIR": str(tmp_path)}
    assert with_proxies_for_pi(given) == given
    write(tmp_path / "settings.json", {"httpProxy": PROXY})
    assert with_proxies_for_pi(given)["no_proxy"] == ",".join(LOOPBACK)
