"""Listening for browsers."""

import logging
import socket
import warnings
from collections.abc import Callable
from dataclasses import dataclass

from waitress.server import create_server

from lakegate import DirtyWarning, Lake, UsageError
from lakegate.ui.app import create_app
from lakegate.ui.guards import Access

_EVERY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


@dataclass(frozen=True)
class Server:
    url: str
    run: Callable[[], None]
    """Answers requests until interrupted."""


def listen(lake: Lake, access: Access, port: int) -> Server:
    """Bind the address and return the server, not yet running. Port 0 picks a free one."""
    family = socket.AF_INET6 if ":" in access.host else socket.AF_INET
    try:
        listener = socket.create_server((access.host, port), family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise UsageError(
            f"Cannot listen on {access.host}, port {port}: {cause}. Choose another with --port or --host."
        ) from error
    warnings.simplefilter("ignore", DirtyWarning)  # The pages say so themselves.
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    server = create_server(create_app(lake, access), sockets=[listener], threads=8, ident="lakegate")
    host = _EVERY_ADDRESS.get(access.host, access.host)
    return Server(f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/", server.run)
