"""The values that a contract names, in the type of the column that they are compared with."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from lakegate.engine import Session, ident, literal
from lakegate.engine.types import is_numeric
from lakegate.gate.contract import misfits
from lakegate.project.fields import sql_type
from lakegate.readers import NULL_WORDS, times


@dataclass(frozen=True)
class TypedColumn:
    name: str
    kind: str
    zone: str | None
    """The feed's `read.timezone`."""
    session: Session

    @property
    def sql(self) -> str:
        return ident(self.name)

    @property
    def is_numeric(self) -> bool:
        return is_numeric(sql_type(self.kind))

    @property
    def is_time(self) -> bool:
        return sql_type(self.kind) in times.TIME_TYPES

    def holds(self, text: str) -> bool:
        """Whether the text is exactly a value of the column's type."""
        return not misfits(self.session, sql_type(self.kind), [text])

    def constant(self, text: str) -> str:
        """Return SQL for a value that the column holds."""
        if self.is_time and self.zone:
            return times.constant(text, sql_type(self.kind), times.Zone(self.zone))
        # The engine takes a number with an exponent for a float, and a text for the type beside it.
        return text if self.is_numeric and re.fullmatch(r"-?\d{1,9}(\.\d{1,6})?", text) else literal(text)

    def possible(self, texts: Sequence[str]) -> list[str] | None:
        """Return the texts without those that no row can equal, or None if one's meaning is unclear."""
        wrong = misfits(self.session, sql_type(self.kind), texts)
        is_clear = all(map(self._is_never_read, wrong))
        return [text for text in texts if text not in wrong] if is_clear else None

    def _is_never_read(self, text: str) -> bool:
        """Whether a cell with this text, which the type does not hold, would be NULL or quarantined."""
        is_null = text.lower() in ("", *map(str.lower, NULL_WORDS))
        is_word = (self.is_numeric or self.is_time) and not re.search(r"\d", text)
        return is_null or is_word or (self.is_numeric and is_number(text))


def is_number(value: object) -> bool:
    return bool(re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?", str(value), re.ASCII))
