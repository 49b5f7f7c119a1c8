"""Sending events through the official client's transports."""

from contextlib import closing
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from openlineage.client.event_v2 import RunEvent
from openlineage.client.transport import Transport
from openlineage.client.transport.file import FileConfig, FileTransport
from openlineage.client.transport.http import HttpConfig, HttpTransport

from lakegate.project.integrations import LineageTarget
from lakegate.sinks.network import TIMEOUT_SECONDS, Unsent, network_cause, require_success


def emit(event: RunEvent, target: LineageTarget, root: Path) -> None:
    """Send an event, or raise Unsent. A target's file is relative to `root`."""
    try:
        with closing(_transport(target, root)) as transport:
            transport.emit(event)
    except (OSError, RuntimeError) as error:
        raise Unsent(network_cause(error)) from None


def _transport(target: LineageTarget, root: Path) -> Transport:
    if target.url is None:
        path = root / (target.file or "")
        path.parent.mkdir(parents=True, exist_ok=True)
        return FileTransport(FileConfig(str(path), append=True))
    options = {
        "url": target.url,
        "timeout": TIMEOUT_SECONDS,
        # The next run is the retry; this one holds the lease.
        "retry": {"total": 0, "status_forcelist": []},
        **({"endpoint": ""} if urlsplit(target.url).path.strip("/") else {}),
        **({"auth": {"type": "api_key", "api_key": target.api_key}} if target.api_key else {}),
    }
    transport = HttpTransport(HttpConfig.from_dict(options))
    transport.session.hooks["response"].append(_require_taken)
    return transport


def _require_taken(response: Any, **_: object) -> None:
    """The client would follow any redirect, even to a login page, and call the event sent."""
    if response.status_code != HTTPStatus.PERMANENT_REDIRECT or not response.is_redirect:
        require_success(response.status_code)
