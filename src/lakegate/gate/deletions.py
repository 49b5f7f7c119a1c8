"""The records of a change feed that delete their key, and so need nothing but that and their version."""

from dataclasses import dataclass

from lakegate.engine import ident, syntax
from lakegate.gate.typed_rows import REASONS, NumberedReasons
from lakegate.project import Feed
from lakegate.readers import FAULT


@dataclass(frozen=True)
class Deletions:
    condition: str
    needed: dict[str, bool]
    """The key and version columns, and whether each is required."""

    @classmethod
    def of(cls, feed: Feed) -> "Deletions | None":
        names = [*feed.key, *filter(None, [feed.version_by])]
        needed = {name: feed.is_required(name) for name in names}
        return cls(feed.delete_when, needed) if feed.delete_when else None

    def excused(self, records: str, reasons: NumberedReasons) -> str:
        """Return `records` with no `REASONS` on those that delete a key and are sound in what they need."""
        tests = [syntax.holds(self.condition), f"{FAULT} IS NULL"]
        tests += [f"{ident(name)} IS NOT NULL" for name, is_required in self.needed.items() if is_required]
        tests.append(f"NOT {reasons.any_of(REASONS, lambda reason: reason.column in self.needed)}")
        return f"SELECT * REPLACE (if({' AND '.join(tests)}, NULL, {REASONS}) AS {REASONS}) FROM ({records})"
