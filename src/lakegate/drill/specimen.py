"""A delivery laid open: each record's cells as they were sent, beside its typed values."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from lakegate.checks import BATCH
from lakegate.checks.masks import Masks
from lakegate.engine import Session, ident, idents
from lakegate.engine.types import is_date_or_timestamp, is_numeric
from lakegate.gate.amendments import amended
from lakegate.gate.bindings import Binding
from lakegate.gate.columns import match
from lakegate.gate.contract import declared_schema, derived_schema
from lakegate.gate.files import rows_of_file
from lakegate.gate.typed_rows import REASONS, ROWS, WAS_CHECKED
from lakegate.pipeline.plan import Plan
from lakegate.pipeline.row_gate import gate_task
from lakegate.project import Feed
from lakegate.project.columns import Mask
from lakegate.readers import FAULT, MEMBERS, SHEETS, Field, Request, Source, match_key, open_sources
from lakegate.readers.compression import unpack
from lakegate.readers.source import ControlLine
from lakegate.readers.text import as_utf8, line_chunks, line_end
from lakegate.readers.workbooks import sheet_names
from lakegate.units import Batch, GateResult, Schema

PLACE = "_lg_place"
"""The position, from 1, of a record that the feed's checks see. NULL on those that faults leave alone."""
MALFORMED = "_lg_malformed"
"""The text of a record that cannot be split into cells."""
LINE = "_lg_line"
"""In a fixed-width file: the text of every record."""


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
    mask: Mask | None = None
    """If it has one, its values here are real, and must reach no description or suggestion."""

    @property
    def field(self) -> Field:
        """The `cell` of a column that was sent."""
        assert self.cell
        return self.cell

    @property
    def is_plain(self) -> bool:
        return bool(self.number) or self.type == "VARCHAR" or self.is_time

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
    checked: int
    """How many records have a `PLACE`."""
    member: str | None = None
    """Of an archive: the largest member. Faults leave the others alone."""
    sheets: tuple[tuple[str, "Specimen | None"], ...] = ()
    """Of a workbook: every sheet in order, and the records of the others that are read."""
    preamble: str = ""
    """The lines above the header."""
    trailer: str = ""
    """The control line at the end."""
    line_end: str = "\n"

    @property
    def format(self) -> str:
        return str(self.detected["format"])

    @property
    def is_columnar(self) -> bool:
        """Whether each column has one type. A copy of such a file is written as Parquet."""
        return self.format in ("parquet", "avro", "orc")

    @property
    def header_rows(self) -> list[int]:
        rows = self.detected.get("header_row", [])
        return rows if isinstance(rows, list) else [rows]

    @property
    def names_its_fields(self) -> bool:
        return self.format != "fixed" and self.detected.get("header") is not False


def open_specimen(plan: Plan, batch: Batch) -> Specimen:
    result = batch.gate_result
    task = gate_task(plan, batch, [batch], result.added, {batch.id: plan.findings(batch)})
    feed, recorded = task.feed, task.parts[0].recorded
    request = Request.of(feed, task.limits, recorded)
    with plan.engine.session() as session:
        # Stored rows have lost their line numbers; the gate leaves them in the session.
        [(_, findings)] = task.run(session)
        path = session.storage.fetch(batch.raw)
        sources = [
            amended(session, one, task.parts[0].amendments) for one in open_sources(session, path, request)
        ]
        source = max(sources, key=partial(_size, session))
        detected = findings.detected[MEMBERS][source.member.name] if source.member else findings.detected
        detected = detected[SHEETS][source.sheet] if source.sheet else detected
        mapping = match(session, source, feed, task.pinned)
        bindings = [binding for binding in mapping.declared + mapping.added if binding.field]
        sent = _one_spelling(source, bindings)
        nested = [
            binding.field
            for binding in bindings
            if binding.field and binding.field not in sent and source.is_keyed
        ]
        rows, cells = _store(session, source, [*sent, *nested], _typed(feed, result, sources.index(source)))
        schema = declared_schema(feed) + derived_schema(session, feed) + result.added
        columns = _survey(session, rows, schema, Masks.of(feed))
        for binding in bindings:
            if binding.field in cells and binding.name in columns:
                columns[binding.name] = _located(columns[binding.name], binding, sent, cells)
        (checked,) = session.row(f"SELECT count({PLACE}) FROM {rows}")
        fields = tuple(cells[field] for field in sent)
        specimen = Specimen(batch, rows, fields, columns, detected, checked, source.member_name)
        path = unpack(session, source.member.path if source.member else path, request)[0]
        if "sheet" in detected:
            others = [one for one in sources if one.member == source.member and one is not source]
            return _with_sheets(session, specimen, path, others)
        if "encoding" not in detected:
            return specimen
        return _with_lines(session, specimen, path, replace(request, recorded=detected), source.control_lines)


def _size(session: Session, source: Source) -> tuple[int, int]:
    """Return the size of a source's member, and then of its sheet."""
    rows = session.row(f"SELECT count(*) FROM ({source.rows})")[0] if source.sheet else 0
    return source.member.path.stat().st_size if source.member else 0, rows


def _with_sheets(session: Session, specimen: Specimen, path: Path, others: Sequence[Source]) -> Specimen:
    sheets: dict[str, Specimen | None] = dict.fromkeys(sheet_names(path))
    for source in others:
        rows, cells = _store(session, source, source.fields, "SELECT 0::BIGINT AS _line")
        sheets[source.detected["sheet"]] = Specimen(
            specimen.batch, rows, tuple(cells.values()), {}, source.detected, 0
        )
    return replace(specimen, sheets=tuple(sheets.items()))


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


def _typed(feed: Feed, result: GateResult, file_number: int) -> str:
    """A SELECT of one file's `_line`, `PLACE` and typed columns, in the session that has just gated it."""
    columns = idents(name for name, _ in result.schema)
    rows = f"{ROWS} WHERE {REASONS} IS NULL OR {WAS_CHECKED}" if result.dropped else BATCH
    # Identical repeats share a place: corrupting only one of them would make a key conflict.
    first = f"min(_line) OVER (PARTITION BY {columns})" if feed.key and result.dropped else "_line"
    return f"""
        SELECT _line, {columns}, dense_rank() OVER (ORDER BY _lg_first) AS {PLACE}
        FROM (SELECT *, {first} AS _lg_first FROM ({rows_of_file(f"FROM {rows}", file_number)}))"""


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
    line = f"LEFT JOIN (SELECT _line, _record AS {LINE} FROM ({source.records})) USING (_line)"
    file = session.write(
        f"""WITH sent AS MATERIALIZED (
                SELECT {", ".join(selected)} FROM ({source.rows}) WHERE NOT {is_in_preamble}),
            typed AS ({typed}),
            malformed AS (
                SELECT _line, _record AS {MALFORMED} FROM ({source.records})
                WHERE _line IN (SELECT _line FROM sent WHERE {FAULT} IS NOT NULL))
            FROM sent LEFT JOIN typed USING (_line) LEFT JOIN malformed USING (_line)
            {line if source.detected["format"] == "fixed" else ""} ORDER BY _line""",
        "drill",
    )
    return session.read(file), cells


def _survey(session: Session, rows: str, schema: Schema, masks: Masks) -> dict[str, Column]:
    def facts(column: str, kind: str) -> str:
        numerals = (
            f"bool_and(regexp_full_match({column}, '-?\\d+(\\.\\d+)?'))" if kind == "VARCHAR" else "false"
        )
        return f"(count(DISTINCT {column}), count({column}), avg(length({column}::VARCHAR)), {numerals})"

    found = session.row(f"SELECT {', '.join(facts(ident(name), kind) for name, kind in schema)} FROM {rows}")
    columns = {}
    for (name, kind), (distinct, filled, length, is_numerals) in zip(schema, found, strict=True):
        number = ident(name) if is_numeric(kind) else f"{ident(name)}::DOUBLE" if is_numerals else None
        columns[name] = Column(name, kind, distinct, filled, length or 0, number, mask=masks.on(name))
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


def _with_lines(
    session: Session, specimen: Specimen, path: Path, request: Request, control_lines: Sequence[ControlLine]
) -> Specimen:
    """Return the specimen with the lines around its records."""
    head = next(line_chunks(as_utf8(session, path, request)[0], request))
    end = line_end(head).decode()
    control = {line.setting: line.text + end for line in control_lines if line.number}
    # A fixed-width header is not written from the fields, so it stays as it was.
    rows, is_fixed = specimen.header_rows, specimen.format == "fixed"
    above = head.splitlines(keepends=True)[: max(rows, default=0) if is_fixed else min(rows, default=1) - 1]
    preamble = b"".join(above).decode() or control.get("first_line", "")
    return replace(specimen, preamble=preamble, trailer=control.get("last_line", ""), line_end=end)
