"""Settings for the tools that a lake reports to."""

import re
from collections.abc import Callable, Collection
from typing import Annotated, Literal, NamedTuple, Self
from urllib.parse import quote, urlsplit

from pydantic import BeforeValidator, Field, field_validator, model_validator

from lakegate.errors import did_you_mean
from lakegate.project.exports import Export
from lakegate.project.feeds import Feed
from lakegate.project.fields import Definition, Misplaced, Names
from lakegate.units import digest

Occasion = Literal["held", "recalled", "late"]
PUBLISHER = "{publisher}"
"""In an alert's URL, it stands for the `publisher` of the sender that the alert is about."""


def _short_for(key: str) -> Callable[[object], object]:
    return lambda value: {key: value} if isinstance(value, str) else value


def _one_or_more(value: object) -> object:
    return [value] if isinstance(value, str | dict) else value


def _require_web_address(url: str) -> None:
    """Raise ValueError unless it is an http(s) URL. The message leaves the URL out: it may be a secret."""
    try:
        parts = urlsplit(url)
        is_sound = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        is_sound = False
    if not is_sound or not re.fullmatch(r"[!-~]+", url):
        raise ValueError("write this URL as https://host/path, with spaces and other letters percent-encoded")


class AlertTarget(Definition):
    url: str = Field(repr=False)
    """An http(s) URL is sent JSON. Any other, such as `mailto://` or `slack://`, goes through Apprise."""
    on: Annotated[tuple[Occasion, ...], BeforeValidator(_one_or_more)] = ("held", "recalled", "late")
    senders: Names = ()
    """Send only what concerns these senders, in terms fit for them to read."""

    @property
    def key(self) -> str:
        return f"alerts/{digest(self.url)}"

    @property
    def is_by_publisher(self) -> bool:
        return PUBLISHER in self.url

    @property
    def is_for_senders(self) -> bool:
        """Whether outsiders read it, who must learn nothing of each other."""
        return self.is_by_publisher or bool(self.senders)

    def url_for(self, sender: str | None, publisher: str | None) -> str | None:
        """Return where to send an alert about a sender that has this publisher; None if nowhere."""
        if self.senders and sender not in self.senders:
            return None
        if not self.is_by_publisher:
            return self.url
        return self.url.replace(PUBLISHER, quote(publisher, safe="")) if publisher else None

    def require_audience(self, feeds: Collection[Feed], path: tuple[str | int, ...]) -> None:
        """Raise Misplaced if no sender of these feeds could ever be sent what this target asks for."""
        listed = {name for feed in feeds for name in feed.senders}
        takes_anyone = any(feed.has_senders and not feed.senders for feed in feeds)
        for name in self.senders:
            if name not in listed and not takes_anyone:
                raise Misplaced(
                    (*path, "senders"), f"no feed has a sender `{name}`.{did_you_mean(name, listed)}"
                )
        if self.is_by_publisher and not any(own.publisher for feed in feeds for own in feed.senders.values()):
            raise Misplaced(
                path, f"{PUBLISHER} is a sender's own `publisher`; give one under a feed's `senders`"
            )

    @property
    def is_webhook(self) -> bool:
        return self.url.lower().startswith(("http://", "https://"))

    @model_validator(mode="after")
    def _is_a_url(self) -> Self:
        if self.is_webhook:
            _require_web_address(self.url)
        elif not re.match(r"[A-Za-z][A-Za-z0-9]*://", self.url):
            raise ValueError("an alert's target is a URL, starting with https://, mailto:// or the like")
        if PUBLISHER in re.split("[/?#]", self.url.partition("://")[2])[0]:
            raise ValueError(
                f"{PUBLISHER} cannot name the server; put it in the path, or write ?to={PUBLISHER}"
            )
        return self


class LineageTarget(Definition):
    url: str | None = Field(None, repr=False)
    """An OpenLineage server. With no path, events go to /api/v1/lineage."""
    file: str | None = None
    """A file to append events to, one a line."""
    api_key: str | None = Field(None, repr=False)
    namespace: str = "lakegate"

    @property
    def key(self) -> str:
        return f"openlineage/{digest(self.url, self.file, self.namespace)}"

    @field_validator("url")
    @classmethod
    def _is_a_url(cls, url: str) -> str:
        _require_web_address(url)
        return url

    @model_validator(mode="after")
    def _is_one_place(self) -> Self:
        if bool(self.url) == bool(self.file):
            raise ValueError("`openlineage` needs exactly one of `url` and `file`")
        if self.api_key and not re.fullmatch(r"[!-~]+", self.api_key):
            raise Misplaced(("api_key",), "`api_key` holds a space or a character that no header can carry")
        return self


class NamedSink(NamedTuple):
    ref: str
    """Its key and position in `lakegate.yaml`, as in `notify:1`. Its URL may be a secret."""
    settings: Export | AlertTarget | LineageTarget


class Integrations(Definition):
    """The top-level keys of `lakegate.yaml` that only the sinks read."""

    exports: Annotated[
        tuple[
            Annotated[Export, BeforeValidator(_short_for("format"), json_schema_input_type=str | Export)], ...
        ],
        BeforeValidator(_one_or_more),
    ] = ()
    """Exports that follow every commit."""
    notify: Annotated[
        tuple[
            Annotated[
                AlertTarget, BeforeValidator(_short_for("url"), json_schema_input_type=str | AlertTarget)
            ],
            ...,
        ],
        BeforeValidator(_one_or_more),
    ] = ()
    """Where to send alerts."""
    openlineage: LineageTarget | None = None
    """Where to send lineage events."""

    @property
    def sinks(self) -> list[NamedSink]:
        return [
            *(NamedSink(f"exports:{number}", export) for number, export in enumerate(self.exports, 1)),
            *(NamedSink(f"notify:{number}", target) for number, target in enumerate(self.notify, 1)),
            *([NamedSink("openlineage:1", self.openlineage)] if self.openlineage else []),
        ]

    @model_validator(mode="after")
    def _none_repeats(self) -> Self:
        named: dict[str, list[object]] = {
            "exports": [export.key for export in self.exports],
            "notify": [target.url for target in self.notify],
        }
        for key, names in named.items():
            for index, name in enumerate(names):
                if name in names[:index]:
                    raise Misplaced((key, index), f"`{key}` lists this twice; merge the two")
        return self
