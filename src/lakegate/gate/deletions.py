"""The records of a change feed that delete their key, and so need nothing but that and their version."""

from dataclasses import dataclass

from lakegate.engine import ident, syntax
from lakegate.gate.typed_rows import REASONS, NumberedReasons
from lakegate.project import Feed
from lakegate.readers import FAULT
from lakegate.units import Reason
from lakegate.units.wording import GateCode

_VALUE_IS_READ = (
    GateCode.VALUE_REQUIRED,
    GateCode.BELOW_COLUMN_MIN,
    GateCode.ABOVE_COLUMN_MAX,
    GateCode.NOT_AMONG_VALUES,
    GateCode.PATTERN_MISMATCH,
)
"""With any other cause, a cell is NULL although something was sent."""


@dataclass(frozen=True)
class Deletions:
    condition: str
    needed: dict[str, bool]
    """The key and version columns, and whether each is required."""
    words: frozenset[str]
    """In lower case, those of the condition and of the derived columns that it reads."""

    @classmethod
    def of(cls, feed: Feed) -> "Deletions | None":
        if not feed.delete_when:
            return None
        words = _words(feed.delete_when)
        for name, sql in reversed(feed.derive.items()):
            words |= _words(sql) if name.lower() in words else frozenset()
        names = [*feed.key, *filter(None, [feed.version_by])]
        return cls(feed.delete_when, {name: feed.is_required(name) for name in names}, words)

    def excused(self, records: str, reasons: NumberedReasons) -> str:
        """Return `records` with no `REASONS` on those that delete a key and are sound in what they need."""
        tests = [
            syntax.holds(self.condition),
            f"{FAULT} IS NULL",
            f"NOT {reasons.any_of(REASONS, self._stands)}",
        ]
        tests += [f"{ident(name)} IS NOT NULL" for name, is_required in self.needed.items() if is_required]
        return f"SELECT * REPLACE (if({' AND '.join(tests)}, NULL, {REASONS}) AS {REASONS}) FROM ({records})"

    def _stands(self, reason: Reason) -> bool:
        """Whether a reason concerns the key or the version, or a value that the condition lacks."""
        is_unread = (reason.column or "").lower() in self.words and not any(map(reason.has, _VALUE_IS_READ))
        return reason.column in self.needed or is_unread


def _words(sql: str) -> frozenset[str]:
    return frozenset(token.text.strip('"').lower() for token in syntax.tokens(sql))
