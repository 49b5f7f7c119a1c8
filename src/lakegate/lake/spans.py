"""The span of time that a grid and a scorecard cover."""

from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta

from pydantic import TypeAdapter

from lakegate.catalog.track_record import SenderRecord, Span
from lakegate.errors import UsageError
from lakegate.project.fields import Duration
from lakegate.units import utc_now

Bound = str | date | datetime | timedelta
"""A day, a time, or how long ago."""

_SHORTEST_DEFAULT = timedelta(days=30)


def span_of(since: Bound | None, until: Bound | None) -> Span:
    """Return the span between two bounds. A day counts whole at either end."""
    span = Span(
        None if since is None else _moment(since, timedelta(0)),
        None if until is None else _moment(until, timedelta(days=1)),
    )
    if span.since and span.until and span.since >= span.until:
        raise UsageError(f"The span is empty: `since` ({since}) must come before `until` ({until}).")
    return span


def with_default_start(sent: Collection[SenderRecord], span: Span) -> Span:
    """Give a span that has no start 30 days, or as long as it takes to hold one sender's ten deliveries."""
    tenth = max((record.tenth_last_published for record in sent if record.tenth_last_published), default=None)
    if span.since or not tenth:
        return span
    # A file that is dated in the future must not push the others out.
    last = min(max(record.last_published or tenth for record in sent), utc_now())
    length = max(_SHORTEST_DEFAULT, last - tenth)
    try:
        start = min(last, span.until or last) - length
    except OverflowError:
        return span
    return Span(datetime.combine(start.astimezone(UTC).date(), time(), UTC), span.until)


def _moment(bound: Bound, into_day: timedelta) -> datetime:
    value = _parsed(bound.strip()) if isinstance(bound, str) else bound
    try:
        if isinstance(value, timedelta):
            return utc_now() - value
        if isinstance(value, datetime):
            return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)
        return datetime.combine(value, time(), UTC) + into_day
    except OverflowError:
        raise UsageError(f"`{bound}` is beyond the calendar; give a nearer date.") from None


def _parsed(text: str) -> date | datetime | timedelta:
    for parse in (date.fromisoformat, datetime.fromisoformat, TypeAdapter(Duration).validate_python):
        with suppress(ValueError):
            return parse(text)
    raise UsageError(f"`{text}` is neither a date such as 2026-07-31 nor a duration such as `30 days`.")
