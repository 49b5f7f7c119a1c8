"""The signals that compare one figure of a batch with that figure's history."""

from collections.abc import Iterator, Sequence

from lakegate.checks.learned import scales, shares, values
from lakegate.checks.learned.calendar import Clock, clock
from lakegate.checks.learned.history import ColumnHistory, Measurement, ProfiledBatch
from lakegate.checks.learned.repeats import repeats
from lakegate.checks.learned.swaps import swaps
from lakegate.checks.learned.volume import volume


def summaries(
    current: ProfiledBatch, history: Sequence[ProfiledBatch], columns: Sequence[ColumnHistory]
) -> list[Measurement]:
    timing = clock([*history, current])
    measurements = [
        *repeats(current, history, columns),  # These two explain most of what else they upset.
        *swaps(columns),
        *ranged_summaries(current, history, columns, timing, include_steady=False),
    ]
    for column in columns:
        measurements += [
            *values.missing(column),
            *values.unfamiliar(column),
            *values.dates(column, timing.ahead),
        ]
    return measurements


def ranged_summaries(
    current: ProfiledBatch,
    history: Sequence[ProfiledBatch],
    columns: Sequence[ColumnHistory],
    timing: Clock,
    include_steady: bool,
) -> Iterator[Measurement]:
    """Measure the metrics that have a range. Those that have hardly moved need `include_steady`."""
    yield volume(current, history, timing, include_steady)
    yield shares.duplicates(current, history)
    for column in columns:
        yield from scales.size(column, timing.ahead, include_steady)
        yield from scales.extremes(column, include_steady)
        yield from shares.shares(column, include_steady)
        yield from shares.constant(column, include_steady)
        yield from scales.span(column, include_steady)
        yield from scales.length(column, include_steady)
        yield from scales.categories(column, include_steady)
