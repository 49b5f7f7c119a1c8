"""What one sender does otherwise than its feed's contract says."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from lakegate.project.columns import Column
from lakegate.project.control import Control
from lakegate.project.fields import Definition, Duration, Names, Scalar, Share, Span
from lakegate.project.read import ReadOptions
from lakegate.project.transfer import Globs, Pgp, Sftp

PLACEHOLDER = "{sender}"
"""In a glob, it matches like `*` and gives the file's sender."""


class SenderColumn(Definition):
    aliases: Names = ()
    """Further headers that mean this column."""
    formats: Names = ()
    """strptime patterns, in place of the feed's."""
    map: dict[str, Scalar | None] = Field(default_factory=dict)
    """Further replacements of values."""
    at: Span | None = None
    """Its characters in a fixed-width file, in place of the feed's."""


class Sender(Definition):
    files: Globs = ()
    """Its own inbox, beside the feed's."""
    renamed_from: str | None = None
    """Its former name, so that it keeps its history."""
    publisher: str | None = None
    """Whom to contact about its deliveries."""
    active: bool = True
    """If false, nothing waits for it, it is never late, and its own inbox is not read."""
    columns: dict[str, SenderColumn] = Field(default_factory=dict)
    read: ReadOptions = Field(default_factory=ReadOptions)
    """Each key overrides the feed's."""
    control: Control | None = None
    sftp: Sftp | None = None
    pgp: Pgp | None = None
    expect_every: Duration | None = None
    max_quarantine: Share | None = None

    def overrides(self, columns: dict[str, Column], read: ReadOptions) -> dict[str, Any]:
        """Return the settings that take the place of a feed's, which has these columns and `read`."""
        names = ("publisher", "control", "sftp", "pgp", "expect_every", "max_quarantine")
        return {name: value for name in names if (value := getattr(self, name)) is not None} | {
            "columns": {name: self._column(name, column) for name, column in columns.items()},
            "read": self._read(read),
        }

    def _read(self, read: ReadOptions) -> ReadOptions:
        own = self.read.model_dump(exclude_unset=True)
        # Either of these settles where the header is, so the feed's other one must not contradict it.
        unset = {"header": None} if self.read.header_row else {}
        unset |= {"header_row": None} if self.read.header is False else {}
        return read.model_copy(update=unset | own)

    def _column(self, name: str, column: Column) -> Column:
        own = self.columns.get(name, SenderColumn())
        claimed = {alias for other in self.columns.values() for alias in other.aliases}
        aliases = (*own.aliases, *(alias for alias in column.aliases if alias not in claimed))
        spelling = {"formats": own.formats or column.formats, "map": column.map | own.map}
        return column.model_copy(update={"aliases": aliases, "at": own.at or column.at, **spelling})


def check_sender_name(name: str) -> str:
    if not name or "/" in name or not name.isprintable():
        raise ValueError(f"{name!r} cannot name a sender; use printable text with no /")
    return name


Senders = dict[
    Annotated[str, AfterValidator(check_sender_name)],
    Annotated[Sender, BeforeValidator(lambda value: value or {})],
]
