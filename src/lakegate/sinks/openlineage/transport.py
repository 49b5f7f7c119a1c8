"""Sending events through the official client's transports."""

from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

from openlineage.client.event_v2 import RunEvent
from openlineage.client.transport import Transport
from openlineage.client.transport.file import FileConfig, FileTransport
from openlineage.client.transport.http import HttpConfig, HttpTransport

from lakegate.project.integrations import LineageTarget
from lakegate.sinks.network import TIMEOUT_SECONDS, Unsent, network_cause


def emit(event: RunEvent, target: LineageTarget, root: Path) -> None:
    """Send an event, or raise Unsent. A target's file is relative to `root`."""
    try:
        with closing(_transport(target, root)) as transport:
            transport.emit(event)
    except (OSError, RuntimeError) as error:
        status = getattr(getattr(error, "response", None), "status_code", None)
        raise Unsent(f"the server answered HTTP {status}" if status else network_cause(error)) from None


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
    return HttpTransport(HttpConfig.from_dict(options))
