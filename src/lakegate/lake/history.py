"""Going back to an earlier commit."""

from collections.abc import Collection
from datetime import UTC, datetime

from lakegate.catalog import Snapshot
from lakegate.errors import UsageError
from lakegate.units import Table


def commit_for(snapshot: Snapshot, at: int | str | datetime) -> int:
    """A commit's id, given as itself or as a time. 0 is the empty lake."""
    head = snapshot.head_commit()
    if isinstance(at, int) or (isinstance(at, str) and at.isascii() and at.isdigit()):
        if not 0 <= int(at) <= head:
            raise UsageError(f"There is no commit {at}; the latest is {head}. `lakegate log` lists them.")
        return int(at)
    try:
        time = datetime.fromisoformat(at) if isinstance(at, str) else at
    except ValueError:
        raise UsageError(f"`{at}` is neither a commit nor a time such as 2026-07-31T12:00.") from None
    return snapshot.commit_at(time if time.tzinfo else time.replace(tzinfo=UTC))


def require_kept(snapshot: Snapshot, tables: Collection[Table], commit: int) -> None:
    gone = snapshot.collected([unit.id for table in tables for unit in table.units])
    if name := next((table.name for table in tables if any(unit.id in gone for unit in table.units)), None):
        raise UsageError(
            f"`gc` has deleted the files that {name} had at commit {commit}. "
            "Choose a later commit; `retain` sets how long old ones stay readable."
        )
