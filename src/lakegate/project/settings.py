"""The top level of `lakegate.yaml`."""

from datetime import timedelta
from typing import Self

from pydantic import Field, PositiveInt, model_validator

from lakegate.project.feeds import Feed
from lakegate.project.fields import Duration, Labels, Misplaced, Name, Size
from lakegate.project.integrations import Integrations
from lakegate.project.read import Limits

BUILT_IN_LAYERS = ("raw", "quarantine", "meta")
_RESERVED_LAYERS = (*BUILT_IN_LAYERS, "main", "temp", "system", "memory", "information_schema", "pg_catalog")


class Settings(Integrations):
    """A Lakegate project."""

    feeds: dict[Name, Feed] = Field(default_factory=dict)
    layers: tuple[Name, ...] = ("refined", "serving")
    """The folders of `models/`, in order."""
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
