"""The top level of `lakegate.yaml`."""

from datetime import timedelta
from typing import Self

from pydantic import Field, PositiveInt, model_validator

from lakegate.errors import did_you_mean
from lakegate.project.dbt import DbtSettings
from lakegate.project.feeds import Feed
from lakegate.project.fields import Duration, Labels, Misplaced, Name, Size
from lakegate.project.integrations import Integrations
from lakegate.project.mask_key import SHORTEST_KEY, MaskKey
from lakegate.project.read import Limits
from lakegate.project.sets import FileSet

BUILT_IN_LAYERS = ("raw", "quarantine", "meta")
_RESERVED_LAYERS = (*BUILT_IN_LAYERS, "main", "temp", "system", "memory", "information_schema", "pg_catalog")


class Settings(Integrations):
    """A Lakegate project."""

    feeds: dict[Name, Feed] = Field(default_factory=dict)
    sets: dict[Name, FileSet] = Field(default_factory=dict)
    """Feeds whose files are published together."""
    layers: tuple[Name, ...] = ("refined", "serving")
    """The folders of `models/`, in order."""
    dbt: DbtSettings | None = None
    """A dbt project whose models and tests run behind the gate."""
    publisher: str | None = None
    """Whom to contact about a unit whose feed or model names nobody."""
    catalog: str | None = None
    """A database URL. By default, SQLite in `lake/`."""
    storage: str | None = None
    """A folder or an object store's URL. By default, `lake/`."""
    spark: str | None = None
    """A Spark master or `sc://` URL to spread tasks over."""
    prefer: Labels = Field(default_factory=dict)
    """Of a unit's locations, read first the one with these labels."""
    retain: Duration = timedelta(days=7)
    """How long `gc` keeps files after they stop being current."""
    threads: PositiveInt | None = None
    memory_limit: Size | None = None
    limits: Limits = Field(default_factory=Limits)
    mask_key: str | None = Field(default=None, repr=False, exclude=True)
    """The secret that columns with a `mask` are hashed with. Write it as `${NAME}`."""

    @model_validator(mode="after")
    def _masks_have_a_key(self) -> Self:
        advice = "`openssl rand -hex 32` makes a good one"
        if self.mask_key is not None and len(self.mask_key.strip()) < SHORTEST_KEY:
            raise Misplaced(("mask_key",), f"`mask_key` needs at least {SHORTEST_KEY} characters; {advice}")
        key = self.mask_key and MaskKey(self.mask_key.encode(errors="surrogateescape"))
        for name, feed in self.feeds.items():
            if not feed.masked:
                continue
            if not key:
                raise Misplaced(
                    ("feeds", name, "columns", feed.masked[0], "mask"),
                    "`mask` needs a secret. Add `mask_key: ${MASK_KEY}` at the top level, "
                    f"and set that variable; {advice}",
                )
            self.feeds[name] = feed.with_mask_key(key)
        return self

    @model_validator(mode="after")
    def _alerts_have_an_audience(self) -> Self:
        for index, target in enumerate(self.notify):
            target.require_audience(self.feeds.values(), ("notify", index))
        return self

    @model_validator(mode="after")
    def _names_are_free(self) -> Self:
        for index, layer in enumerate(self.layers):
            if layer.lower() in _RESERVED_LAYERS or layer in self.layers[:index]:
                raise Misplaced(("layers", index), f"the layer name `{layer}` is taken")
        seen: set[str] = set()
        for name in self.feeds:
            if name.lower() in seen:
                raise Misplaced(("feeds", name), f"SQL cannot tell `{name}` from another feed's name")
            seen.add(name.lower())
        return self

    @model_validator(mode="after")
    def _dbt_has_a_layer(self) -> Self:
        if self.dbt and not (self.dbt.layer in self.layers if self.dbt.layer else self.layers):
            raise Misplaced(("dbt", "layer"), f"dbt's `layer` must be in `layers`: {', '.join(self.layers)}")
        return self

    @model_validator(mode="after")
    def _sets_fit(self) -> Self:
        set_of: dict[str, str] = {}
        for name, file_set in self.sets.items():
            for index, feed in enumerate(file_set.feeds):
                path, first = ("sets", name, "feeds", index), file_set.feeds[0]
                if feed not in self.feeds:
                    raise Misplaced(path, f"there is no feed `{feed}`.{did_you_mean(feed, self.feeds)}")
                if feed in set_of:
                    raise Misplaced(path, f"`{feed}` is already in the set `{set_of[feed]}`")
                if self.feeds[feed].has_senders != self.feeds[first].has_senders:
                    raise Misplaced(
                        path, f"only one of `{first}` and `{feed}` has senders; give both or neither"
                    )
                if file_set.ready and self.feeds[feed].resend == "follows":
                    raise Misplaced(
                        path, f"with `ready`, a resend replaces its part; remove `{feed}`'s `resend`"
                    )
                if {self.feeds[feed].resend, self.feeds[first].resend} == {"follows", "replaces"}:
                    raise Misplaced(path, f"`{first}` and `{feed}` are in one set, so give them one `resend`")
                set_of[feed] = name
        return self
