"""Settings for exports."""

import re
from typing import Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, model_validator

from lakegate.errors import redact
from lakegate.project.fields import Definition, Misplaced, Names, Scalar
from lakegate.units import digest

_FORMAT_OF_KEY = {"to": "postgres", "schema_": "postgres", "catalog": "iceberg"}


class Export(Definition):
    format: Literal["delta", "iceberg", "duckdb", "postgres"]
    tables: Names = ()
    """By default, every feed's table and every model."""
    to: str | None = Field(None, repr=False)
    """For `postgres`: the database's URL."""
    schema_: str | None = Field(None, alias="schema", min_length=1)
    """For `postgres`: one schema for all the tables, in place of one for each layer."""
    catalog: dict[str, Scalar] | None = Field(None, repr=False)
    """For `iceberg`: PyIceberg's `name` and properties for the catalog that is to list the tables."""

    @property
    def key(self) -> str:
        """What its progress is stored under. A new password leaves it as it is."""
        place = f"/{digest(redact(self.to), self.schema_)}" if self.to else ""
        return f"exports/{self.format}{place}"

    @model_validator(mode="after")
    def _keys_fit_the_format(self) -> Self:
        for field, format in _FORMAT_OF_KEY.items():
            if getattr(self, field) is not None and self.format != format:
                key = field.rstrip("_")
                raise Misplaced((key,), f"`{key}` applies only to `format: {format}`")
        if self.format == "postgres" and not is_postgres_url(self.to or ""):
            raise Misplaced(("to",), f"a postgres export needs `to`, {POSTGRES_URL}")
        return self


POSTGRES_URL = (
    "a URL like postgresql://user:password@host:port/database, "
    "with any @, /, ? or % in the password percent-encoded"
)


def is_postgres_url(url: str) -> bool:
    """Whether libpq will take its parts as meant. If not, its complaint could quote the password."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    is_split_well = parts.netloc.count("@") <= 1 and "@" not in parts.path + parts.fragment
    has_stray_sign = re.search(r"%(?![0-9A-Fa-f]{2})|%00|\s|\?[^=]*@", url)
    return url.startswith(("postgresql://", "postgres://")) and is_split_well and not has_stray_sign
