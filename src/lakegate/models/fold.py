"""The SQL that folds batches into a merge or history table.

One definition serves a build from scratch, a rebuild of some keys, and a step on from the present
state (which then stands in as batch 0). That is why they all agree.
"""

from collections.abc import Sequence
from datetime import datetime

from lakegate.engine import ident, idents, literal, same_key, syntax
from lakegate.units import Layout, Schema

RANK = "_lg_rank"
"""A row's batch's position in the order, from 1."""
TIME = "_lg_time"
"""For a history table: when the row's version starts."""


def time_type(layout: Layout) -> str:
    return dict(layout.schema)[layout.version_by] if layout.version_by else "TIMESTAMP"


def history_columns(layout: Layout) -> Schema:
    kind = time_type(layout)
    return (("_valid_from", kind), ("_valid_to", kind)) if layout.mode == "scd2" else ()


def delivery_time(times: Sequence[datetime], rank: str) -> str:
    """The time of the batch at a rank; NULL past the last."""
    listed = ", ".join(literal(time.replace(tzinfo=None).isoformat(" ")) for time in times)
    return f"([{listed}]::TIMESTAMP[])[{rank}]"


def fold(
    layout: Layout,
    columns: Sequence[str],
    rows: str,
    kept: str | None,
    times: Sequence[datetime],
    senders: Sequence[str],
) -> str:
    """`rows` holds `columns`, RANK and TIME. `kept` holds keys, with RANK, that count as present.

    `times` and `senders` are those of the batches, by rank.
    """
    if layout.snapshot:
        # In a merge, a key that one sender drops goes back to the row of another that still has it.
        owner = f"{_listed(senders)}[{RANK}]" if layout.mode == "merge" and layout.shares_keys else "''"
        lives = _lives(layout, rows, kept, owner, _next_snapshot(layout, senders))
        rows = f"""
            SELECT r.*, _lg_first, _lg_until, _lg_is_return FROM ({rows}) r
            JOIN ({lives}) l ON {same_key(layout.key, "r", "l")}
            WHERE r.{RANK} BETWEEN _lg_first AND _lg_last AND {owner} = _lg_owner"""
    newest = ", ".join(f"{name} DESC" for name in [*map(ident, filter(None, [layout.version_by])), RANK])
    if layout.mode == "scd2":
        return _history(layout, columns, rows, times, newest)
    return f"""
        SELECT {idents(columns)} FROM ({rows}) {f"WHERE _lg_until > {len(times)}" if layout.snapshot else ""}
        QUALIFY row_number() OVER (PARTITION BY {idents(layout.key)} ORDER BY {newest}) = 1
            AND NOT {_deletes(layout)}"""


def _deletes(layout: Layout) -> str:
    return syntax.holds(layout.delete_when) if layout.delete_when else "false"


def _next_snapshot(layout: Layout, senders: Sequence[str]) -> str:
    """Return SQL for the rank of the next batch from a row's sender; past the last if there is none."""
    if not layout.has_senders:
        return f"{RANK} + 1"
    first: dict[str, int] = {}
    following = []
    for rank, sender in reversed(list(enumerate(senders, 1))):
        following.append(first.get(sender, len(senders) + 1))
        first[sender] = rank
    in_batch = f"({following[::-1]}::BIGINT[])[{RANK}]"
    if layout.shares_keys:
        return in_batch
    index = f"list_position({_listed(list(first))}, {ident(layout.sender_column or '')})"
    return f"if({RANK} = 0, ({list(first.values())}::BIGINT[])[{index}], {in_batch})"


def _listed(senders: Sequence[str]) -> str:
    return f"([{', '.join(map(literal, senders))}]::VARCHAR[])"


def _lives(layout: Layout, rows: str, kept: str | None, owner: str, next_snapshot: str) -> str:
    """Each unbroken run of snapshots in which a key is present, and the rank of the one that ends it."""
    key = idents(layout.key)
    present = f"SELECT DISTINCT {key}, {RANK} FROM ({rows})"
    if kept:
        present += f" UNION SELECT {key}, {RANK} FROM ({kept})"
    in_turn = f"PARTITION BY {key}, _lg_owner ORDER BY {RANK} ROWS BETWEEN UNBOUNDED PRECEDING AND"
    return f"""
        WITH _lg_present AS (SELECT *, {owner} AS _lg_owner, {next_snapshot} AS _lg_next FROM ({present})),
        _lg_gaps AS (
            SELECT *, {RANK} > max(_lg_next) OVER ({in_turn} 1 PRECEDING) AS _lg_after_gap FROM _lg_present),
        _lg_runs AS (
            SELECT *, count(*) FILTER (_lg_after_gap) OVER ({in_turn} CURRENT ROW) AS _lg_run FROM _lg_gaps)
        SELECT {key}, _lg_owner, min({RANK}) AS _lg_first, max({RANK}) AS _lg_last,
               max(_lg_next) AS _lg_until, _lg_run > 0 AS _lg_is_return
        FROM _lg_runs GROUP BY {key}, _lg_owner, _lg_run"""


def _history(
    layout: Layout, columns: Sequence[str], rows: str, times: Sequence[datetime], newest: str
) -> str:
    kind = time_type(layout)
    life, start, end = idents(layout.key), TIME, f"NULL::{kind}"
    if layout.snapshot:
        life += ", _lg_first"
        end = f"{delivery_time(times, '_lg_until')}::{kind}"
        # A key that comes back with its old version was still absent in between.
        start = f"if(_lg_is_return, greatest({TIME}, {delivery_time(times, '_lg_first')}::{kind}), {TIME})"
    tracked = [ident(name) for name in layout.track or columns if name not in layout.key]
    tracked.append("_lg_deletes")
    differs = [
        "row_number() OVER w = 1",
        *(f"{name} IS DISTINCT FROM lag({name}) OVER w" for name in tracked),
    ]
    window = f"WINDOW w AS (PARTITION BY {life} ORDER BY _lg_start ROWS UNBOUNDED PRECEDING)"
    # Of a run of rows that agree in the tracked columns, the last gives the values and the first the time.
    return f"""
        WITH _lg_dated AS (
            SELECT *, {start} AS _lg_start, {end} AS _lg_end, {_deletes(layout)} AS _lg_deletes
            FROM ({rows})),
        _lg_lasting AS (
            FROM _lg_dated WHERE _lg_end IS NULL OR _lg_start < _lg_end
            QUALIFY row_number() OVER (PARTITION BY {life}, _lg_start ORDER BY {newest}) = 1),
        _lg_marked AS (SELECT *, {" OR ".join(differs)} AS _lg_opens FROM _lg_lasting {window})
        SELECT {idents(columns)},
               max(if(_lg_opens, _lg_start, NULL)) OVER w AS _valid_from,
               coalesce(lead(_lg_start) OVER w, _lg_end) AS _valid_to
        FROM _lg_marked {window}
        QUALIFY coalesce(lead(_lg_opens) OVER w, true) AND NOT _lg_deletes"""
