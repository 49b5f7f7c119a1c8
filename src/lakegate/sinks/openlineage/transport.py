"""Sending events through the official client's transports."""

from contextlib import closing
from urllib.parse import urlsplit

from openlineage.client.transport import Transport
from openlineage.client.transport.file import FileConfig, FileTransport
from openlineage.client.transport.http import HttpConfig, HttpTransport

from lakegate.pipeline.context import Context
from lakegate.project.integrations import LineageTarget
from lakegate.sinks.openlineage.events import Events
from lakegate.sinks.outbox import TIMEOUT_SECONDS, Message, Unsent, network_cause


class Emitter:
    def __init__(self, context: Context, target: LineageTarget) -> None:
        self._context = context
        self._target = target
        self._events = Events(context, target.namespace)

    def emit(self, message: Message) -> None:
        with self._context.catalog.read() as snapshot:
            event = self._events.build(snapshot, message)
        if event is None:
            return
        try:
            with closing(self._transport()) as transport:
                transport.emit(event)
        except (OSError, RuntimeError) as error:
            status = getattr(getattr(error, "response", None), "status_code", None)
            raise Unsent(f"the server answered HTTP {status}" if status else network_cause(error)) from None

    def _transport(self) -> Transport:
        url, key = self._target.url, self._target.api_key
        if url is None:
            path = self._context.project.root / (self._target.file or "")
            path.parent.mkdir(parents=True, exist_ok=True)
            return FileTransport(FileConfig(str(path), append=True))
        options = {
            "url": url,
            "timeout": TIMEOUT_SECONDS,
            "retry": {
                "total": 0,
                "status_forcelist": [],
            },  # The next run is the retry; this one holds the lease.
            **({"endpoint": ""} if urlsplit(url).path.strip("/") else {}),
            **({"auth": {"type": "api_key", "api_key": key}} if key else {}),
        }
        return HttpTransport(HttpConfig.from_dict(options))
