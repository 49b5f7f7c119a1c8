"""Old data sent again: a whole delivery's values, or one column's."""

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from statistics import median

from lakegate.checks.learned import bands
from lakegate.checks.learned.history import ColumnHistory, Measurement, ProfiledBatch, Verdict, novelty
from lakegate.units import Reason
from lakegate.units.wording import CheckCode

_LIMIT = Reason.of(CheckCode.LIMIT_NEW_VALUES)


def repeats(
    current: ProfiledBatch, history: Sequence[ProfiledBatch], columns: Sequence[ColumnHistory]
) -> Iterator[Measurement]:
    """Find whether the batch repeats an earlier one or, failing that, which of its columns do."""
    if stale_batch := _stale_batch(current, history, columns):
        yield stale_batch
    else:
        yield from filter(None, map(_stale_column, columns))


def _stale_batch(
    current: ProfiledBatch, history: Sequence[ProfiledBatch], columns: Sequence[ColumnHistory]
) -> Measurement | None:
    # Dates and labels are left out: a stale export is often stamped afresh.
    content = {
        name: stats
        for name, stats in current.columns.items()
        if stats["kind"] != "time" and stats["distinct"] > 1
    }

    def digests(batch: ProfiledBatch) -> tuple[str | None, ...]:
        return tuple(batch.columns.get(name, {}).get("digest") for name in content)

    twins = [batch for batch in history if batch.rows == current.rows]
    for name, stats in content.items():
        twins = [batch for batch in twins if batch.columns.get(name, {}).get("digest") == stats["digest"]]
    if not twins or not content or current.rows < 4:
        return None
    past = [digests(batch) for batch in history]
    pauses = [before == after for before, after in pairwise(past)]
    if pauses[-1] or sum(is_pause for is_pause, _ in groupby(pauses)) > 1:
        return None  # This feed does stand still.
    # A slowly changing list may well return to an earlier state; a lively feed does not.
    is_suspect = twins[-1] is history[-1] or any(
        _is_lively(column) for column in columns if column.name in content
    )
    if not is_suspect and len(set(past)) < len(past):
        return None
    is_rich = sum(stats["distinct"] for stats in content.values()) >= 8
    verdict: Verdict = "hold" if is_rich and is_suspect else "warn"
    reason = Reason.of(CheckCode.STALE_BATCH, earlier=twins[-1].name)
    return Measurement("repeat", None, verdict, reason, 1, 0, None, None, _LIMIT)


def _stale_column(column: ColumnHistory) -> Measurement | None:
    now = column.now
    if (
        now["distinct"] < 5
        or now["kind"] == "time"
        or column.past[-1].get("digest") == column.past[-2].get("digest")
    ):
        return None
    digests = [stats.get("digest") for stats in column.past]
    if now["digest"] not in digests or len(set(digests)) < len(digests) or not _is_lively(column):
        return None
    if "min" in now and now["max"] - now["min"] + 1 == now["distinct"]:
        return None  # Row numbers repeat whenever the number of rows does.
    twin = column.history[digests.index(now["digest"])]
    reason = Reason.of(CheckCode.STALE_COLUMN, column.name, earlier=twin.name)
    verdict: Verdict = "hold" if now["distinct"] >= 10 and min(_novelties(column)) > 0.1 else "warn"
    return Measurement("repeat", column.name, verdict, reason, 1, 0, None, None, _LIMIT)


def _is_lively(column: ColumnHistory) -> bool:
    """Whether each delivery brings values of its own, so that a repeat cannot be chance."""
    return median(_novelties(column)) >= 0.15


def _novelties(column: ColumnHistory) -> list[float]:
    return [novelty(after, before) for before, after in pairwise(column.past[-bands.RECENT :])]
