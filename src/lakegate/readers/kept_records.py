"""The plain form in which an erasure keeps a file's other records, if it cannot take some out in place.

It is JSON Lines. The first line describes each source; each other has a record, as its reader saw it.
"""

import json
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from lakegate.engine import Session, literal
from lakegate.readers import ndjson
from lakegate.readers.archives import MEMBERS
from lakegate.readers.source import FAULT, SHEETS, Field, Member, Request, Source
from lakegate.units import Reason

KEPT_SUFFIX = ".jsonl"
"""No delivery is stored with a suffix, so a sender cannot pass a file off as one of these."""
_OPTIONAL = ("json", "shown", "native", "is_uncalculated")
_COLUMNS = {"source": "BIGINT", "line": "BIGINT", "fault": "VARCHAR", "record": "VARCHAR"}
_COLUMNS |= dict.fromkeys(("text", "kind", *_OPTIONAL), "VARCHAR[]")


def write_records(session: Session, sources: Sequence[tuple[Source, str]], target: IO[bytes]) -> None:
    """Write each source's records, but for those whose `_line` its query gives."""
    target.write(json.dumps({"sources": [_description(source) for source, _ in sources]}).encode() + b"\n")
    for number, (source, erased) in enumerate(sources):
        cells = [
            f'[{", ".join(f"({_sql(field, part)})::VARCHAR" for field in source.fields)}] AS "{part}"'
            for part in ("text", "kind", *_OPTIONAL)
            if any(_sql(field, part) != "NULL" for field in source.fields)
        ]
        rows = f"SELECT {', '.join(['_line', f'{FAULT} AS fault', *cells])} FROM ({source.rows})"
        path = session.scratch_path()
        session.rows(f"""
            COPY (SELECT {number} AS source, _line AS line, * EXCLUDE (_line, _record), _record AS record
                  FROM ({rows}) LEFT JOIN ({source.records}) USING (_line)
                  WHERE _line NOT IN ({erased}) ORDER BY _line)
            TO {literal(str(path))} (FORMAT json)""")
        with path.open("rb") as written:
            shutil.copyfileobj(written, target)


def read_records(path: Path, request: Request) -> list[Source]:
    """Open the sources as they were when they were written, whatever `read` now says."""
    with path.open("rb") as stream:
        descriptions = json.loads(stream.readline())["sources"]
    records = ndjson.table(path, _COLUMNS)
    sources = []
    for number, described in enumerate(descriptions):
        own, member, sheet = (
            f"FROM {records} WHERE source = {number}",
            described["member"],
            described["sheet"],
        )
        cells = ", ".join(f'"{part}" AS _lg_kept_{part}' for part in ("text", "kind", *_OPTIONAL))
        sources.append(
            Source(
                tuple(_field(place, field) for place, field in enumerate(described["fields"], 1)),
                f"SELECT line AS _line, fault AS {FAULT}, {cells} {own}",
                f"SELECT line AS _line, record AS _record {own}",
                described["detected"],
                warnings=_reasons(described["warnings"]),
                doubts=_reasons(described["doubts"]),
                totals=described["totals"],
                repeated=frozenset(described["repeated"]),
                member=member and Member(member, path),
                sheet=sheet,
                recorded=_recorded_for(request.recorded, member, sheet),
            )
        )
    return sources


def _sql(field: Field, part: str) -> str:
    if part == "native":
        return field.native[0] if field.native and _native_type(field) else "NULL"
    return getattr(field, part) or "NULL"


def _native_type(field: Field) -> str | None:
    """A nested value may not come back from text as it was, and its `text` is JSON anyway."""
    kind = field.native[1] if field.native else None
    return (
        kind
        if kind
        and not kind.endswith("]")
        and kind.partition("(")[0] not in ("STRUCT", "MAP", "UNION", "TUPLE", "VARIANT")
        else None
    )


def _description(source: Source) -> dict[str, Any]:
    fields = [
        {
            "header": field.header,
            "has": [part for part in _OPTIONAL if _sql(field, part) != "NULL"],
            "type": _native_type(field),
            "warnings": _without_values(field.warnings),
            "text_warnings": _without_values(field.text_warnings),
        }
        for field in source.fields
    ]
    return {
        "member": source.member_name,
        "sheet": source.sheet,
        "detected": source.detected,
        "fields": fields,
        "warnings": _without_values(source.warnings),
        "doubts": _without_values(source.doubts),
        "totals": source.totals,
        "repeated": sorted(source.repeated),
    }


def _field(place: int, described: Mapping[str, Any]) -> Field:
    sql = {part: f"_lg_kept_{part}[{place}]" for part in ("text", "kind", *described["has"])}
    return Field(
        described["header"],
        sql["text"],
        sql["kind"],
        sql.get("json"),
        sql.get("shown"),
        (f"{sql['native']}::{described['type']}", described["type"]) if "native" in sql else None,
        _reasons(described["warnings"]),
        _reasons(described["text_warnings"]),
        f"{sql['is_uncalculated']}::BOOLEAN" if "is_uncalculated" in sql else None,
    )


def _recorded_for(recorded: Mapping[str, Any], member: str | None, sheet: str | None) -> Mapping[str, Any]:
    own: Mapping[str, Any] = recorded.get(MEMBERS, {}).get(member, {}) if member else recorded
    return own.get(SHEETS, {}).get(sheet, {}) if sheet else own


def _without_values(reasons: Sequence[Reason]) -> list[object]:
    return [reason.without_values().to_json() for reason in reasons]


def _reasons(described: Sequence[Any]) -> tuple[Reason, ...]:
    return tuple(map(Reason.from_json, described))
