"""A delivery laid open: each record's cells as they were sent, beside its typed values."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from lakegate.checks import BATCH
from lakegate.engine import Session, ident, idents
from lakegate.engine.types import is_date_or_timestamp, is_numeric
from lakegate.errors import UsageError
from lakegate.gate.columns import Binding, known_headers, match
from lakegate.gate.typed_rows import REASONS, ROWS, WAS_CHECKED
from lakegate.pipeline.plan import Plan
from lakegate.pipeline.row_gate import gate_task
from lakegate.project import Feed
from lakegate.readers import FAULT, MEMBERS, Field, Request, Source, match_key, open_source
from lakegate.readers.compression import unpack
from lakegate.readers.text import as_utf8, line_chunks, line_end
from lakegate.units import Batch, GateResult, Schema

PLACE = "_lg_place"
"""The position, from 1, of a record that the feed's checks see. NULL on those that faults leave alone."""
MALFORMED = "_lg_malformed"
"""The text of a record that cannot be split into cells."""


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    distinct: int
    filled: int
    length: float
    """Of its values as text, on average."""
    number: str | None
    """SQL for its value, if every one is a number."""
    cell: Field | None = None
    """None if the column is derived, or was not sent."""
    position: int = 0
    """Of the field that holds it."""
    path: tuple[str, ...] = ()
    """The keys that lead to it, if it is nested in that field."""

    @property
    def is_time(self) -> bool:
        return is_date_or_timestamp(self.type)


@dataclass(frozen=True)
class Specimen:
    batch: Batch
    rows: str
    """A FROM item with `_line`, `PLACE`, `MALFORMED`, the typed columns and whatever `fields` refer to."""
    fields: tuple[Field, ...]
    columns: dict[str, Column]
    detected: dict[str, Any]
    preamble: str = ""
    """The lines above the header."""
    line_end: str = "\n"

    @property
    def format(self) -> str:
        return str(self.detected["format"])

    @property
    def checked(self) -> int:
        """How many records have a `PLACE`."""
        result = self.batch.gate_result
        return result.accepted + (result.dropped.rows if result.dropped else 0)


def open_specimen(plan: Plan, batch: Batch) -> Specimen:
    feed, result = plan.project.feeds[batch.feed].for_sender(batch.sender), batch.gate_result
    if feed.read.member or MEMBERS in plan.findings(batch).detected:
        raise UsageError(
            f"The feed {batch.feed} reads archives, which a drill cannot corrupt. To try its checks, "
            "drill a copy of the project that takes one of the members, with no `read.member`."
        )
    task = gate_task(plan, batch, [batch], result.added, {batch.id: plan.findings(batch)})
    request = Request(feed.read, task.limits, known_headers(feed), recorded=task.parts[0].recorded)
    with plan.engine.session() as session:
        # Stored rows have lost their line numbers; the gate leaves them in the session.
        [(_, findings)] = task.run(session)
        source = open_source(session, session.storage.fetch(batch.raw), request)
        mapping = match(session, source, feed, task.pinned)
        bindings = [binding for binding in mapping.declared + mapping.added if binding.field]
        sent = _one_spelling(source, bindings)
        nested = [
            binding.field
            for binding in bindings
            if binding.field and binding.field not in sent and source.is_keyed
        ]
        rows, cells = _store(session, source, [*sent, *nested], _typed(feed, result))
        columns = _survey(session, rows, result.schema)
        for binding in bindings:
            if binding.field in cells and binding.name in columns:
                columns[binding.name] = _located(columns[binding.name], binding, sent, cells)
        specimen = Specimen(batch, rows, tuple(cells[field] for field in sent), columns, findings.detected)
        return _with_lines(session, specimen, request) if "encoding" in findings.detected else specimen


def _one_spelling(source: Source, bindings: Sequence[Binding]) -> list[Field]:
    """Return the fields, with one column's several spellings made one, so that a fault reaches them all."""
    fields = list(source.fields)
    for binding in bindings:
        merged = binding.field
        if merged and merged not in fields and merged.header in (field.header for field in fields):
            names = set(map(match_key, (binding.name, merged.header, *binding.column.aliases)))
            spellings = [index for index, field in enumerate(fields) if match_key(field.header) in names]
            fields[spellings[0]] = merged
            fields = [field for index, field in enumerate(fields) if index not in spellings[1:]]
    return fields


def _typed(feed: Feed, result: GateResult) -> str:
    """A SELECT of `_line`, `PLACE` and the typed columns, in the session that has just gated the delivery."""
    columns = idents(name for name, _ in result.schema)
    rows = f"{ROWS} WHERE {REASONS} IS NULL OR {WAS_CHECKED}" if result.dropped else BATCH
    # Identical repeats share a place: corrupting only one of them would make a key conflict.
    first = f"min(_line) OVER (PARTITION BY {columns})" if feed.key and result.dropped else "_line"
    return f"""
        SELECT _line, {columns}, dense_rank() OVER (ORDER BY _lg_first) AS {PLACE}
        FROM (SELECT *, {first} AS _lg_first FROM {rows})"""


def _store(
    session: Session, source: Source, fields: Sequence[Field], typed: str
) -> tuple[str, dict[Field, Field]]:
    """The specimen's rows, and each field as it is found in them."""
    selected, cells = ["_line", FAULT], {}
    for index, field in enumerate(fields):
        text, kind, value = (f"_lg_{part}{index}" for part in ("text", "kind", "value"))
        selected += [f"{field.text} AS {text}", f"{field.kind} AS {kind}"]
        selected += [f"{field.native[0]} AS {value}"] if field.native else []
        cells[field] = Field(field.header, text, kind, native=field.native and (value, field.native[1]))
    is_in_preamble = f"list_contains({source.detected.get('records_above_header', [])}, _line)"
    file = session.write(
        f"""WITH sent AS MATERIALIZED (
                SELECT {", ".join(selected)} FROM ({source.rows}) WHERE NOT {is_in_preamble}),
            typed AS ({typed}),
            malformed AS (
                SELECT _line, _record AS {MALFORMED} FROM ({source.records})
                WHERE _line IN (SELECT _line FROM sent WHERE {FAULT} IS NOT NULL))
            FROM sent LEFT JOIN typed USING (_line) LEFT JOIN malformed USING (_line) ORDER BY _line""",
        "drill",
    )
    return session.read(file), cells


def _survey(session: Session, rows: str, schema: Schema) -> dict[str, Column]:
    def facts(column: str, kind: str) -> str:
        numerals = (
            f"bool_and(regexp_full_match({column}, '-?\\d+(\\.\\d+)?'))" if kind == "VARCHAR" else "false"
        )
        return f"(count(DISTINCT {column}), count({column}), avg(length({column}::VARCHAR)), {numerals})"

    found = session.row(f"SELECT {', '.join(facts(ident(name), kind) for name, kind in schema)} FROM {rows}")
    columns = {}
    for (name, kind), (distinct, filled, length, is_numerals) in zip(schema, found, strict=True):
        number = ident(name) if is_numeric(kind) else f"{ident(name)}::DOUBLE" if is_numerals else None
        columns[name] = Column(name, kind, distinct, filled, length or 0, number)
    return columns


def _located(column: Column, binding: Binding, sent: list[Field], cells: dict[Field, Field]) -> Column:
    field = binding.field
    assert field
    if field in sent:
        return replace(column, cell=cells[field], position=sent.index(field))
    position = next(
        index for index, parent in enumerate(sent) if field.header.startswith(f"{parent.header}.")
    )
    path = field.header.removeprefix(f"{sent[position].header}.").split(".")
    return replace(column, cell=cells[field], position=position, path=tuple(path))


def _with_lines(session: Session, specimen: Specimen, request: Request) -> Specimen:
    path, _ = unpack(session, session.storage.fetch(specimen.batch.raw), request)
    head = next(line_chunks(as_utf8(session, path, request)[0], request))
    above = head.splitlines(keepends=True)[: specimen.detected.get("header_row", 1) - 1]
    return replace(specimen, preamble=b"".join(above).decode(), line_end=line_end(head).decode())
