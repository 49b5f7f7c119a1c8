"""Putting the cells of amendments in the place of those that were sent."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from lakegate.engine import Session, ident, literal
from lakegate.readers import FAULT, PADDING, Field, Source, ndjson, numbers
from lakegate.readers.fixed_width import SPANS
from lakegate.readers.json_cells import json_field
from lakegate.readers.names import raw_names
from lakegate.units import DataFile, Reason, new_id
from lakegate.units.wording import GateCode

_CELLS = "_lg_amended"
_COLUMNS = {"member": "VARCHAR", "part": "VARCHAR", "line": "BIGINT", "cells": "MAP(VARCHAR, VARCHAR)"}


def cell_names(source: Source) -> list[str]:
    """Return the header that each of a source's fields has in a rejects file."""
    return raw_names([field.header for field in source.fields], ["_member", "_sheet"])


def cell_keys(source: Source) -> list[str]:
    """Return what an amendment calls each field: its header, or else its place, which no rename moves."""
    if source.detected.get("header") is False:
        return [f"column_{place}" for place in range(1, len(source.fields) + 1)]
    return list(source.detected[SPANS].values()) if SPANS in source.detected else cell_names(source)


def part_read(detected: Mapping[str, Any]) -> str | None:
    """Return the sheet, element or list within which a file's lines were numbered."""
    return detected.get("sheet") or detected.get("records")


def amended(session: Session, source: Source, amendments: Sequence[DataFile]) -> Source:
    """Return the source with these amendments applied in turn. An amended record is no longer malformed."""
    if not amendments:
        return source
    table = ident(f"_lg_amendments_{new_id()}")
    changes = " UNION ALL ".join(
        f"SELECT {turn} AS turn, * FROM {ndjson.table(session.storage.fetch(file), _COLUMNS)}"
        for turn, file in enumerate(amendments)
    )
    (count,) = session.row(f"""
        CREATE TABLE {table} AS
        SELECT line AS _line,
               list_reduce(list(cells ORDER BY turn), lambda old, new: map_concat(old, new)) AS {_CELLS}
        FROM ({changes})
        WHERE member IS NOT DISTINCT FROM {literal(source.member_name)}
          AND coalesce(part = {literal(part_read(source.detected))}, true) GROUP BY line""")
    if not count:
        return source
    changed = {name for (name,) in session.rows(f"SELECT DISTINCT unnest(map_keys({_CELLS})) FROM {table}")}
    names = cell_keys(source)
    fields = tuple(
        _amended_field(source, field, name) if name in changed else field
        for field, name in zip(source.fields, names, strict=True)
    )
    rows = f"""
        SELECT * REPLACE (if({_CELLS} IS NULL, {FAULT}, NULL) AS {FAULT})
        FROM ({source.rows}) LEFT JOIN {table} USING (_line) ORDER BY _line"""
    gone = tuple(sorted(changed.difference(names)))
    doubts = (Reason.of(GateCode.AMENDED_COLUMN_GONE, headers=gone),) if gone else ()
    return replace(source, fields=fields, rows=rows, padding=PADDING, doubts=source.doubts + doubts)


def _amended_field(source: Source, field: Field, name: str) -> Field:
    is_new, text = f"map_contains({_CELLS}, {literal(name)})", f"{_CELLS}[{literal(name)}]"

    def either(new: str, old: str) -> str:
        return f"(CASE WHEN {is_new} THEN {new} ELSE {old} END)"

    cell = json_field(field.header, text, _kind(source, text))
    return replace(
        field,
        text=either(text, field.text),
        kind=either(cell.kind, field.kind),
        json=field.json and cell.json and either(cell.json, field.json),
        shown=field.shown and either(text, field.shown),
        native=None,
        is_uncalculated=field.is_uncalculated and either("false", field.is_uncalculated),
    )


def _kind(source: Source, text: str) -> str:
    """Return SQL for the type that the format would have given a value that is spelled so."""
    patterns = {}
    if source.is_typed:
        whole = "float" if "sheet" in source.detected else "int"
        patterns = {r"-?(0|[1-9]\d*)": whole, r"-?(0|[1-9]\d*)\.\d+": "float", "true|false": "bool"}
    cases = "".join(f"WHEN {numbers.matches(text, one)} THEN '{kind}' " for one, kind in patterns.items())
    is_nested = f"{source.is_keyed} AND left({text}, 1) IN ('{{', '[') AND json_valid({text})"
    return f"(CASE {cases}WHEN {is_nested} THEN 'json' ELSE 'text' END)"
