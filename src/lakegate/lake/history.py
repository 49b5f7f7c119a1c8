"""Going back to an earlier commit."""

from collections.abc import Collection
from datetime import UTC, date, datetime

from lakegate.catalog import LakeState, records, retention
from lakegate.errors import UsageError
from lakegate.units import Table


def commit_for(state: LakeState, at: int | str | date) -> int:
    """A commit's id, given as itself or as a time. 0 is the empty lake."""
    head = state.commit
    if isinstance(at, int) or (isinstance(at, str) and at.isascii() and at.isdigit()):
        if not 0 <= int(at) <= head:
            raise UsageError(f"There is no commit {at}; the latest is {head}. `lakegate log` lists them.")
        return int(at)
    try:
        time = at if isinstance(at, datetime) else datetime.fromisoformat(str(at))
        time = time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    except OverflowError:
        raise UsageError(f"`{at}` is beyond the calendar; give a nearer time.") from None
    except ValueError:
        raise UsageError(f"`{at}` is neither a commit nor a time such as 2026-07-31T12:00.") from None
    return records.commit_at(state, time)


def require_kept(state: LakeState, tables: Collection[Table], commit: int) -> None:
    """Raise UsageError if any file that these tables had at a commit is gone."""
    gone = retention.gone_files(state, [unit.file.location for table in tables for unit in table.units])
    if name := next(
        (table.name for table in tables if any(unit.file.location in gone for unit in table.units)), None
    ):
        raise UsageError(
            f"`gc` has deleted the files that {name} had at commit {commit}. "
            "Choose a later commit; `retain` sets how long old ones stay readable."
        )
