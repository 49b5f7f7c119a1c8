"""A private OpenSSH server on loopback, and a private GnuPG home."""

import os
import pwd
import re
import shutil
import socket
import subprocess
import tempfile
import threading
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from team.servers import free_port, require, wait_until

SECRET = "hunter2 is sécret"
USER = pwd.getpwuid(os.getuid()).pw_name


def ssh_key(path, kind="ed25519", passphrase=""):
    subprocess.run(["ssh-keygen", "-q", "-t", kind, "-N", passphrase, "-f", path], check=True)
    return Path(f"{path}.pub").read_text()


def assert_secret_is_nowhere(project, said):
    word = SECRET.split()[0]
    assert not [output.text for output in said if word in output.text]
    written = [path for path in project.root.rglob("*") if path.is_file() and path.name != "lakegate.yaml"]
    assert any(path.read_bytes().startswith(b"SQLite") for path in written)
    assert not [path for path in written if word.encode() in path.read_bytes()]


class Sshd:
    """`key` and `locked_key`, whose passphrase is SECRET, may log in. The home folder is `home`."""

    def __init__(self, folder):
        require(os.path.exists("/usr/sbin/sshd"), "OpenSSH")
        require(find_spec("asyncssh"), "asyncssh")
        self.port, self.home, self._log = free_port(), folder / "home", folder / "sftp.log"
        self.key, self.locked_key, self.known_hosts = (
            folder / "key",
            folder / "locked",
            folder / "known_hosts",
        )
        self.home.mkdir()
        self.host_key = ssh_key(folder / "host")
        self.known_hosts.write_text(f"[127.0.0.1]:{self.port} {self.host_key}")
        (folder / "authorized").write_text(ssh_key(self.key) + ssh_key(self.locked_key, "rsa", SECRET))
        is_root = os.getuid() == 0
        if is_root:
            os.makedirs("/run/sshd", exist_ok=True)
        # Without these rights, root too is kept out of a folder by its permissions.
        humble = "setpriv --bounding-set=-dac_override,-dac_read_search " * is_root
        (folder / "config").write_text(
            f"ListenAddress 127.0.0.1:{self.port}\nHostKey {folder}/host\nPidFile none\n"
            f"AuthorizedKeysFile {folder}/authorized\nStrictModes no\nUsePAM no\n"
            "PasswordAuthentication no\nKbdInteractiveAuthentication no\n"
            f"Subsystem sftp {humble}/usr/lib/openssh/sftp-server -e -l INFO -d {self.home} 2>>{self._log}\n"
        )
        self._process = subprocess.Popen(
            ["/usr/sbin/sshd", "-D", "-f", folder / "config", "-E", folder / "log"]
        )
        wait_until(self._is_listening)

    def close(self):
        self._process.terminate()
        self._process.wait()

    def url(self, path, port=None):
        return f"sftp://{USER}@127.0.0.1:{port or self.port}{path}"

    def login(self, **settings):
        return {"key_file": str(self.key), "known_hosts": str(self.known_hosts), **settings}

    def requests(self):
        """What was asked of the server since this was last called, apart from closing things."""
        lines = self._log.read_text(errors="replace").splitlines() if self._log.exists() else []
        self._log.write_text("")
        kept = (line for line in lines if not re.match(r"close|session closed|sent status", line))
        return sorted("login" if line.startswith("session opened") else line for line in kept)

    def _is_listening(self):
        assert self._process.poll() is None, "sshd did not start"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0


class FailingLink:
    """Passes one connection on to a port until it has carried some bytes back; then it drops or stalls."""

    def __init__(self, port, budget, stalls):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._sockets = [self._listener]
        threading.Thread(target=self._serve, args=(port, budget, stalls), daemon=True).start()

    def close(self):
        for opened in self._sockets:
            with suppress(OSError):
                opened.shutdown(socket.SHUT_RDWR)
            opened.close()

    def _serve(self, port, budget, stalls):
        client, server = self._listener.accept()[0], socket.create_connection(("127.0.0.1", port))
        self._sockets += [client, server]
        threading.Thread(target=self._pump, args=(client, server, float("inf")), daemon=True).start()
        self._pump(server, client, budget)
        if not stalls:
            self.close()

    def _pump(self, source, target, budget):
        with suppress(OSError):
            while budget > 0 and (data := source.recv(1 << 16)):
                target.sendall(data)
                budget -= len(data)


class Gnupg:
    """Has the keys `ours`, `vendor` and `stranger`; `rsa`; `locked`, by SECRET; and `expired`."""

    def __init__(self):
        require(shutil.which("gpg"), "GnuPG")
        self._home = tempfile.mkdtemp(prefix="gnupg-")  # Short, since it holds sockets.
        Path(self._home, "gpg-agent.conf").write_text("s2k-count 65536\n")
        for name in ("ours", "vendor", "stranger"):
            self("--quick-gen-key", f"{name}@example.com", "future-default")
        self("--quick-gen-key", "rsa@example.com", "default")
        self("--quick-gen-key", "locked@example.com", "future-default", passphrase=SECRET)
        self(
            "--faked-system-time=20200101T000000", "--quick-gen-key", "expired@example.com", "future-default"
        )

    def __call__(self, *arguments, data=b"", passphrase=""):
        command = [
            "gpg",
            "--homedir",
            self._home,
            "--batch",
            "--trust-model=always",
            "--pinentry-mode=loopback",
        ]
        command += ["--passphrase", passphrase, *arguments]
        return subprocess.run(command, input=data, capture_output=True, check=True).stdout

    def close(self):
        subprocess.run(["gpgconf", "--homedir", self._home, "--kill", "all"], check=True)
        shutil.rmtree(self._home, ignore_errors=True)

    def encrypt(self, data, *options, to="ours", signer=None):
        signing = ["--sign", "-u", f"{signer}@"] if signer else []
        return self("--encrypt", "-r", f"{to}@", *signing, *options, data=data)

    def secret_key(self, name, *options):
        return self(*options, "--export-secret-keys", f"{name}@", passphrase=SECRET * (name == "locked"))

    def public_key(self, name, *options):
        return self(*options, "--export", f"{name}@")
