"""The page behind nginx, over HTTPS and under a path, as a phone reaches it."""

import base64
import hashlib
import os
import shutil
import socket
import subprocess

import pytest
from pages import button, say
from playwright.sync_api import expect

from pi_gateway.gateway.access.sign_in_codes import sign_in_link
from pi_gateway.gateway.testing import Call, Say, eventually

HOST = "gateway.test"
# The location is the one that the manual gives.
NGINX = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
  access_log off;
  client_body_temp_path body;
  proxy_temp_path proxy;
  fastcgi_temp_path fastcgi;
  scgi_temp_path scgi;
  uwsgi_temp_path uwsgi;
  server {{
    listen 127.0.0.1:{port} ssl;
    ssl_certificate certificate.pem;
    ssl_certificate_key key.pem;
    location /pi/ {{
      proxy_pass http://127.0.0.1:{gateway}/;
      proxy_http_version 1.1;
      proxy_set_header Host $http_host;
      proxy_buffering off;
      client_max_body_size 50m;
    }}
  }}
}}
"""
KEEPS_ALL_ITS_FILES = """async () => {
  const files = performance.getEntriesByType("resource").map(({ name }) => name);
  const wanted = files.filter((name) => !name.includes("/api/") && /\\.(js|css)$/.test(name));
  return (await Promise.all(wanted.map((name) => caches.match(name)))).every(Boolean);
}"""


def program(name):
    if not (found := shutil.which(name) or shutil.which(name, path="/usr/sbin")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not on PATH")
    return found


@pytest.fixture
def key_hash(tmp_path):
    """Makes a certificate, and gives the hash by which Chromium is told to trust it."""

    def openssl(arguments):
        command = [program("openssl"), *arguments.split()]
        return subprocess.run(command, cwd=tmp_path, check=True, capture_output=True).stdout

    openssl(
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 1 -keyout key.pem "
        f"-out certificate.pem -subj /CN={HOST} -addext subjectAltName=DNS:{HOST}"
    )
    public_key = openssl("pkey -in key.pem -pubout -outform der")
    return base64.b64encode(hashlib.sha256(public_key).digest()).decode()


@pytest.fixture
def proxy(gateway, key_hash, tmp_path):
    """The address of a gateway behind nginx."""
    command = [program("nginx"), "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]
    gateway.start(
        {"gateway": {"allowedHosts": [HOST]}, "agent": {"approvals": {"tools": ["bash"]}}}
    )
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (tmp_path / "nginx.conf").write_text(
        NGINX.format(port=port, gateway=gateway.http.base_url.port)
    )
    with subprocess.Popen(command) as nginx:
        try:
            eventually((tmp_path / "nginx.pid").exists)
            yield f"https://{HOST}:{port}/pi"
        finally:
            nginx.terminate()


@pytest.fixture
def page(browser, key_hash, tmp_path):
    """A page in a lasting profile, since Chromium installs no app from a private one."""
    with browser.browser_type.launch_persistent_context(
        tmp_path / "profile",
        executable_path=shutil.which("chromium") or shutil.which("chromium-browser"),
        locale="en-GB",
        args=[
            "--disable-gpu",
            "--no-proxy-server",
            f"--host-resolver-rules=MAP {HOST} 127.0.0.1, MAP * ~NOTFOUND",
            f"--ignore-certificate-errors-spki-list={key_hash}",
        ],
    ) as profile:
        yield profile.pages[0]


@pytest.mark.fast
def test_behind_a_proxy_it_signs_in_streams_approves_and_installs(gateway, proxy, page, release):
    page.goto(sign_in_link(proxy, gateway.config["gateway"]["auth"]["token"]))
    expect(page.get_by_text("New conversation").first).to_be_visible()
    gateway.model.expect(Say("Half of it", until=release))
    say(page, "hello")
    expect(page.get_by_text("Half of it", exact=True)).to_be_visible()
    release.set()

    gateway.model.expect(Call("bash", {"command": "touch made"}), "It is made.")
    say(page, "make it")
    button(page, "Yes").click()
    expect(page.get_by_text("It is made.", exact=True)).to_be_visible()
    assert (gateway.workspace / "made").exists()

    devtools = page.context.new_cdp_session(page)
    assert devtools.send("Page.getInstallabilityErrors") == {"installabilityErrors": []}
    manifest = devtools.send("Page.getAppManifest")
    assert (manifest["errors"], manifest["manifest"]["startUrl"]) == ([], f"{proxy}/")

    eventually(lambda: page.evaluate(KEEPS_ALL_ITS_FILES))
    gateway.stop()
    page.reload()  # nginx answers 502.
    expect(page.get_by_text("Reconnecting…")).to_be_visible()
