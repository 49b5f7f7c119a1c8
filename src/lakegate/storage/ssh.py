"""Logging in to an SSH server, with a message for each way in which that fails."""

import os
import socket
from pathlib import Path
from typing import Any, NamedTuple

import asyncssh

from lakegate.project.transfer import Account, Sftp

_SSH_KNOWN_HOSTS = ("~/.ssh/known_hosts", "/etc/ssh/ssh_known_hosts")


class Keys(NamedTuple):
    """What `sftp` settings name, read from their files."""

    known_hosts: asyncssh.SSHKnownHosts
    known_hosts_file: str
    credentials: dict[str, Any]


def read_keys(root: Path, settings: Sftp) -> Keys:
    """Raises OSError, whose text names the setting at fault."""
    file = settings.known_hosts or _SSH_KNOWN_HOSTS[0]
    return Keys(_known_hosts(root, settings), file, _credentials(root, settings))


async def log_in(account: Account, keys: Keys) -> asyncssh.SSHClientConnection:
    """Connect to a server whose host key is known. Raises OSError, or one of asyncssh's errors."""
    try:
        return await asyncssh.connect(
            account.host,
            account.port,
            username=account.user or (),
            known_hosts=keys.known_hosts,
            config=None,  # ~/.ssh/config can run commands, and turn off the check of the host key.
            gss_host=None,
            x509_trusted_certs=None,
            keepalive_interval=15,
            **keys.credentials,
        )
    except asyncssh.PermissionDenied:
        raise OSError(
            "the server refused the login. Check the user, and `sftp.key_file` or `sftp.password`"
        ) from None
    except (asyncssh.HostKeyNotVerifiable, asyncssh.KeyExchangeFailed) as error:
        # Only the kinds of key on record are asked for, so a key of another kind fails the exchange.
        if isinstance(error, asyncssh.KeyExchangeFailed) and "host key" not in error.reason:
            raise
        raise OSError(_untrusted(account, keys)) from None
    except socket.gaierror:
        raise OSError(f"the host {account.host} was not found") from None
    except OSError as error:  # asyncio's own text lists addresses, which can differ from run to run.
        if isinstance(error, TimeoutError) or not error.errno:
            raise
        raise OSError(f"the server cannot be reached ({os.strerror(error.errno)})") from None


def _untrusted(account: Account, keys: Keys) -> str:
    file = keys.known_hosts_file
    add = f"ssh-keyscan -p {account.port} {account.host} >> {file}"
    if not any(keys.known_hosts.match(account.host, "", None if account.port == 22 else account.port)):
        return f"its host key is not in {file}. Check the key with the server's owner, and add it: {add}"
    name = account.host if account.port == 22 else f"[{account.host}]:{account.port}"
    return (
        f"its host key has changed from the one in {file}. If the server's owner confirms the new key, "
        f"run: ssh-keygen -R '{name}' -f {file}; {add}"
    )


def _known_hosts(root: Path, settings: Sftp) -> asyncssh.SSHKnownHosts:
    known_hosts = asyncssh.SSHKnownHosts()
    for name in [settings.known_hosts] if settings.known_hosts else _SSH_KNOWN_HOSTS:
        try:
            known_hosts.load((root / os.path.expanduser(name)).read_text("utf-8-sig", "replace"))
        except FileNotFoundError:
            continue  # The host is then unknown, and that message says how to make the file.
        except OSError as error:
            raise OSError(f"{name} cannot be read ({error.strerror})") from None
        except ValueError:
            raise OSError(f"{name} is not a known_hosts file; `ssh-keyscan` writes one") from None
    return known_hosts


def _credentials(root: Path, settings: Sftp) -> dict[str, Any]:
    """Return the arguments that log in with what is set, or else with SSH's agent and own keys."""
    if not settings.key_file:
        return {"client_keys": None, "password": settings.password} if settings.password else {}
    try:
        text = (root / os.path.expanduser(settings.key_file)).read_bytes()
    except OSError as error:
        raise OSError(f"`sftp.key_file` cannot be read ({error.strerror})") from None
    # A key's passphrase is never sent to the server as a password.
    for passphrase, password in ((None, settings.password), (settings.password, None)):
        try:
            key = asyncssh.import_private_key(text, passphrase)
        except ValueError:
            continue
        return {"client_keys": [key], "agent_path": None, "password": password}
    raise OSError(
        "`sftp.key_file` is not a private key in OpenSSH or PEM form, or `sftp.password` does not unlock it"
    )
