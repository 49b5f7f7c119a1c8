"""Sending one alert: JSON to a webhook, or text through Apprise."""

import base64
import json
import re
from http.client import HTTPException
from typing import Any
from urllib.parse import unquote, urlsplit

from lakegate.errors import require_extra
from lakegate.project.integrations import AlertTarget
from lakegate.sinks.network import TIMEOUT_SECONDS, Unsent, network_cause, require_success

Alert = dict[str, Any]
"""The JSON that a webhook is sent, without its `text`."""


def send_alert(target: AlertTarget, alert: Alert) -> None:
    """Raises Unsent if the target does not take it."""
    title = _inert(f"{alert['project']}: {alert['subject']} is {alert['event']}")
    text = f"{title}: {_inert(alert['reason'])}"
    if target.is_webhook:
        _post(target.url, alert | {"text": text})
    else:
        _through_apprise(target.url, title, text)


def _inert(text: str) -> str:
    """Return a sender's text so that it adds no header to a mail, and no `<!channel>` or link to a chat."""
    return re.sub(r"<(?=[!@#]|\w+:)", "< ", "".join(char if char.isprintable() else " " for char in text))


def _post(url: str, body: Alert) -> None:
    from urllib import request

    parts = urlsplit(url)
    headers = {"Content-Type": "application/json", "User-Agent": "lakegate", "Idempotency-Key": body["id"]}
    user, _, host = parts.netloc.rpartition("@")
    if user:
        headers["Authorization"] = f"Basic {base64.b64encode(unquote(user).encode()).decode()}"
    # No redirect handler: it would turn the POST into a GET, and call the alert sent.
    opener = request.OpenerDirector()
    for handler in (request.ProxyHandler(), request.HTTPHandler(), request.HTTPSHandler()):
        opener.add_handler(handler)
    post = request.Request(parts._replace(netloc=host).geturl(), json.dumps(body).encode(), headers)
    try:
        with opener.open(post, timeout=TIMEOUT_SECONDS) as response:
            status = response.status
    except (OSError, HTTPException) as error:
        raise Unsent(network_cause(error)) from None
    require_success(status)


def _through_apprise(url: str, title: str, text: str) -> None:
    scheme = url.partition(":")[0]
    require_extra("notify", f"A {scheme}:// target")
    import apprise

    client = apprise.Apprise()
    if not client.add(url):
        raise Unsent(f"Apprise cannot use this {scheme}:// URL")
    outcome = client.notify(text, title, apprise.NotifyType.WARNING, apprise.NotifyFormat.TEXT)
    if not outcome:
        said = " ".join(entry.message for entry in outcome.logs())
        raise Unsent(_without_parts_of(url, said) or f"the {scheme}:// service did not take it")


def _without_parts_of(url: str, text: str) -> str:
    """Mask each part of an Apprise URL in the text. Any may be a token, even where a host would stand."""
    parts = set(re.split(r"[/:@?&=,]", url.partition("://")[2]))
    for part in sorted(parts | set(map(unquote, parts)), key=len, reverse=True):
        text = text.replace(part, "***") if len(part) > 2 else text
    return text
