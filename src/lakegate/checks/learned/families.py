"""The invariants that profiles alone can test, and those of them that have settled, as declared checks."""

from collections.abc import Callable, Iterator, Sequence

from lakegate.checks.drafts import as_yaml
from lakegate.checks.learned import bounds, categories
from lakegate.checks.learned.history import ColumnHistory, ProfiledBatch, baseline, column_histories
from lakegate.checks.learned.invariants import LONG_ENOUGH, Invariant, is_settled
from lakegate.checks.learned.profiles import filled_in
from lakegate.checks.learned.relations import relations
from lakegate.checks.learned.samples import LONGEST
from lakegate.checks.learned.shapes import shapes
from lakegate.checks.learned.skips import is_skipped
from lakegate.checks.learned.stored_rows import StoredRows
from lakegate.checks.learned.times import times
from lakegate.checks.masks import Masks
from lakegate.engine import Session
from lakegate.project import Feed

_OF_COLUMNS = (
    bounds.filled,
    bounds.signed,
    bounds.ranged,
    categories.listed,
    categories.scattered,
    shapes,
    times,
)


def invariants_of(
    feed: Feed, current: ProfiledBatch, columns: Sequence[ColumnHistory]
) -> Iterator[Invariant]:
    yield from bounds.unrepeated_rows(feed, current)
    present = [column for column in columns if column.name in current.columns]
    for column in present:
        for family in _OF_COLUMNS:
            yield from family(column)
    yield from relations(present)


def settled_checks(
    feed: Feed, history: Sequence[ProfiledBatch], open_session: Callable[[], Session]
) -> list[str]:
    """Return, as lines of YAML, each invariant that no batch has broken and that is not declared."""
    history = baseline(history)
    if feed.learn.level == "off" or len(history) < LONG_ENOUGH:
        return []
    with StoredRows(open_session) as stored:
        history = filled_in(feed, history, stored)
    # A declared check sees a masked column's real values, and its profile has not.
    masks = Masks.of(feed)
    columns = [column for column in column_histories(feed, history[-1], history) if not masks.on(column.name)]
    telling = list(filter(_has_telling_profile, columns))
    invariants = list(invariants_of(feed, history[-1], telling))
    invariants += (filled for column in columns if column not in telling for filled in bounds.filled(column))
    declared = {check.expect for check in feed.named_checks}
    declared |= {f"{column.sql} IS NOT NULL" for column in columns if _is_required(feed, column.name)}
    return [
        as_yaml(invariant.check | {"on_fail": "hold"})
        for invariant in invariants
        if invariant.check
        and invariant.check["expect"] not in declared
        and not is_skipped(feed, invariant)
        and is_settled(invariant, history)
    ]


def _has_telling_profile(column: ColumnHistory) -> bool:
    """Whether more can be said of it than that it is filled.

    A rule would meet what a profile leaves out: a long text's end, and NaN. A boolean's type says all.
    """
    return dict(column.current.schema).get(column.name) != "BOOLEAN" and not any(
        stats.get("longest", 0) > LONGEST or ("size" in stats and stats.get("numeric", 1) < 1)
        for stats in column.past
    )


def _is_required(feed: Feed, column: str) -> bool:
    return column in feed.key or (column in feed.columns and bool(feed.columns[column].required))
