"""A Dovecot of the tests' own, on loopback, where any name has a mailbox."""

import grp
import os
import pwd
import shutil
import socket
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from postgres import _unused_port
from proxy import make_certificate

from pi_gateway.gateway.testing import eventually

PASSWORD = "an-app-password"

_CONFIG = """
base_dir = {folder}/run
state_dir = {folder}/state
log_path = {folder}/log
protocols = imap
listen = 127.0.0.1
default_internal_user = {user}
default_login_user = {user}
default_internal_group = {group}
first_valid_uid = 1
ssl = yes
ssl_cert = <{folder}/certificate.pem
ssl_key = <{folder}/key.pem
auth_failure_delay = 0
mail_location = maildir:{folder}/mail/%n
mail_fsync = never
mailbox_idle_check_interval = 1s
passdb {{
  driver = passwd-file
  args = {folder}/locked
  deny = yes
}}
passdb {{
  driver = static
  args = password={password} nodelay=y
}}
userdb {{
  driver = static
  args = uid={user} gid={group} home={folder}/mail/%n
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {port}
  }}
  inet_listener imaps {{
    port = {tls_port}
  }}
}}
{extra}
"""


def program():
    return shutil.which("dovecot", path=f"{os.environ.get('PATH', '')}:/usr/sbin")


class Dovecot:
    def __init__(self, extra=""):
        self._extra = extra
        self.port, self.tls_port = _unused_port(), _unused_port()

    def __enter__(self):
        if not program() and "CI" not in os.environ:
            pytest.skip("Dovecot is not installed")
        # It serves no mail as root, and another user cannot get into pytest's folders.
        is_root = os.geteuid() == 0
        user = pwd.getpwnam("nobody") if is_root else pwd.getpwuid(os.geteuid())
        self.folder = folder = Path(tempfile.mkdtemp(prefix="pi-gateway-dovecot-"))
        self.certificate, self.key = make_certificate(folder)
        (folder / "locked").touch()
        (folder / "config").write_text(
            _CONFIG.format(
                folder=folder,
                user=user.pw_name,
                group=grp.getgrgid(user.pw_gid).gr_name,
                password=PASSWORD,
                port=self.port,
                tls_port=self.tls_port,
                extra=self._extra,
            )
        )
        for path in (folder, *folder.iterdir()):
            os.chown(path, user.pw_uid, -1)
        as_user = {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []} if is_root else {}
        command = [program() or "dovecot", "-F", "-c", folder / "config"]
        self._process = subprocess.Popen(command, cwd=folder, **as_user)
        eventually(self._is_listening)
        return self

    def _is_listening(self):
        assert self._process.poll() is None, "Dovecot has exited"
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)) as probe:
            return probe.makefile("rb").readline()
        return None

    def __exit__(self, *exception):
        for each in [psutil.Process(self._process.pid), *self._children()]:
            with suppress(psutil.NoSuchProcess):
                each.kill()
        self._process.wait()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _children(self):
        return psutil.Process(self._process.pid).children(recursive=True)

    def lock(self, *users):
        """Refuse the logins of these users, and of no others. It takes up to a second to apply."""
        (self.folder / "locked").write_text("".join(f"{each}:\n" for each in users))

    def hang_up(self):
        for each in self._children():
            with suppress(psutil.NoSuchProcess):
                if each.name() == "imap":
                    each.kill()
