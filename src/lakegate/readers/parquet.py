"""Parquet files, whose cells keep their own types."""

import re
from pathlib import Path

from lakegate.engine import Session, literal
from lakegate.engine.scan import path_literal, read_parquet
from lakegate.project.fields import contract_type
from lakegate.readers.int96 import cut_nanoseconds
from lakegate.readers.source import FAULT, Field, Request, Source
from lakegate.units import Reason
from lakegate.units.wording import FileCode

MIXED_PARTS = ("_lg_text", "_lg_kind")
"""The fields of a struct in which a load from dlt keeps a column whose values differ in type."""
DELETION_MARK = "lakegate.hard_delete"
"""In the metadata of a load from dlt: the column that marks some of its rows as deleted."""

_MIXED = f"STRUCT({', '.join(f'{part} VARCHAR' for part in MIXED_PARTS)})"
_JSON_KINDS = ("int", "float", "decimal(38,9)", "exact", "bool", "json")
_MIXED_KINDS = (*_JSON_KINDS, "date", "timestamp", "timestamptz")
_KINDS = {
    r"U?(TINYINT|SMALLINT|INTEGER|BIGINT)": "int",
    r"FLOAT|DOUBLE": "float",
    r"TIMESTAMP(_\w+)?": "timestamp",
    r"TIMESTAMP(TZ_NS| WITH TIME ZONE)": "timestamptz",
    r"JSON|VARIANT|.*\]|(STRUCT|MAP|UNION|TUPLE)\(.*": "json",
}


def read_parquet_file(session: Session, path: Path, request: Request, file_format: str = "parquet") -> Source:
    """Open a Parquet file, which may be the copy of one in another `file_format`."""
    table = read_parquet([path])
    schema = session.schema(f"FROM {table}")
    request.check_width(len(schema))
    names = [f"_lg_c{index}" for index in range(len(schema))]
    renamed = f"{table} sent({', '.join(names)})"
    fields = [_field(header, name, kind) for (header, kind), name in zip(schema, names, strict=True)]
    values = [
        f"{field.json or field.text}::JSON" if _is_nested(kind) else name
        for field, name, (_, kind) in zip(fields, names, schema, strict=True)
    ]
    has_times = any(kind.startswith("TIMESTAMP") for _, kind in schema)
    if has_times and request.rules > 1 and (found := cut_nanoseconds(session, path)):
        renamed += f" POSITIONAL JOIN {read_parquet([found.path])}"
        for index in found.columns:
            values[index] = _with_nanoseconds(names[index], f"_lg_ns{index}")
            fields[index] = Field(
                fields[index].header, values[index], "'timestamp'", native=(values[index], "VARCHAR")
            )
    rows = f"SELECT row_number() OVER () AS _line, NULL::VARCHAR AS {FAULT}, * FROM {renamed}"
    pairs = (f"{literal(field.header)}, {value}" for field, value in zip(fields, values, strict=True))
    records = f"SELECT _line, json_object({', '.join(pairs)})::VARCHAR AS _record FROM ({rows})"
    doubts = () if request.takes_deletions else _deletion_doubts(session, path)
    return Source(tuple(fields), rows, records, {"format": file_format}, doubts=doubts)


def _deletion_doubts(session: Session, path: Path) -> tuple[Reason, ...]:
    marks = session.rows(
        f"SELECT try(decode(value)) FROM parquet_kv_metadata({path_literal(path)}) "
        f"WHERE key = {literal(DELETION_MARK)}::BLOB"
    )
    return tuple(Reason.of(FileCode.DELETIONS_NOT_DECLARED, header=header) for (header,) in marks if header)


def _with_nanoseconds(time: str, nanoseconds: str) -> str:
    finer = f"strftime({time}, '%Y-%m-%d %H:%M:%S.%f') || lpad({nanoseconds}::VARCHAR, 3, '0')"
    return f"if({nanoseconds} = 0, {time}::VARCHAR, {finer})"


def _is_nested(sql_type: str) -> bool:
    return sql_type != "JSON" and _kind(sql_type) == "json"


def _kind(sql_type: str) -> str:
    if re.fullmatch(r"BOOLEAN|DATE|DECIMAL\([\d,]+\)", sql_type):
        return contract_type(sql_type)
    return next(
        (kind for pattern, kind in _KINDS.items() if re.fullmatch(pattern, sql_type, re.DOTALL)), "text"
    )


def _mixed_field(header: str, name: str) -> Field:
    text, kind = (f"{name}.{part}" for part in MIXED_PARTS)
    as_json = f"if({kind} IN {_JSON_KINDS} AND json_valid({text}), {text}, to_json({text})::VARCHAR)"
    return Field(header, text, f"if({kind} IN {_MIXED_KINDS}, {kind}, 'text')", json=as_json)


def _field(header: str, name: str, sql_type: str) -> Field:
    if sql_type == _MIXED:
        return _mixed_field(header, name)
    text = f"{name}::JSON::VARCHAR" if _is_nested(sql_type) else f"{name}::VARCHAR"
    if sql_type == "BLOB":  # Older writers store text without saying so.
        text = f"coalesce(try(decode({name})), {text})"
    is_widened = sql_type in ("TINYINT", "SMALLINT", "INTEGER", "UTINYINT", "USMALLINT", "UINTEGER")
    native = (f"{name}::BIGINT", "BIGINT") if is_widened else (name, sql_type)
    return Field(header, text, literal(_kind(sql_type)), native=native)
