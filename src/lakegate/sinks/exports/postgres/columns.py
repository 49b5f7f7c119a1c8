"""The names and types that the lake's tables and columns have in PostgreSQL."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import NamedTuple

from lakegate.engine import Session, ident
from lakegate.units import Schema

_LONGEST_NAME = 63
_SYSTEM_COLUMNS = {"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"}


class _Type(NamedTuple):
    """In the templates, `{0}` stands for the value."""

    name: str
    """As PostgreSQL spells it."""
    sent: str = "{0}"
    """DuckDB's SQL for the value to give ADBC. A binary COPY takes any type that has the right bytes."""
    altered_sql: str | None = None
    """DuckDB's SQL for whether the value sent differs from the lake's."""
    alteration: str = ""


def _since_2000(name: str, count: str, bits: int) -> _Type:
    """ADBC would send infinity as a far date, or fail."""
    largest, integer = 2 ** (bits - 1) - 1, f"INT{bits // 8}"
    ends = f"WHEN {{0}} = 'infinity' THEN {largest} WHEN {{0}} = '-infinity' THEN -{largest} - 1"
    return _Type(name, f"(CASE {ends} ELSE {count} END)::{integer}")


def _bytes_of(number: str, digits: int) -> str:
    return f"right(lpad(hex(({number})::BIGINT), 16, '0'), {digits})"


_MICROSECONDS = "epoch_us({0}) - 946684800000000"
_TIMESTAMP, _TIMESTAMPTZ = (
    _since_2000(name, _MICROSECONDS, 64)
    for name in ("timestamp without time zone", "timestamp with time zone")
)
_NANOSECONDS = {
    "altered_sql": "isfinite({0}) AND epoch_ns({0}) % 1000 <> 0",
    "alteration": "nanoseconds are cut",
}
# ADBC would count an interval's time in nanoseconds, which overflow after 292 years.
_INTERVAL_PARTS = (
    _bytes_of("hour({0}) * 3600000000 + minute({0}) * 60000000 + microsecond({0})", 16),
    _bytes_of("day({0})", 8),
    _bytes_of("year({0}) * 12 + month({0})", 8),
)
_SCALARS = {
    "boolean": _Type("boolean"),
    **dict.fromkeys(["tinyint", "utinyint", "smallint"], _Type("smallint", "{0}::SMALLINT")),
    **dict.fromkeys(["usmallint", "integer"], _Type("integer", "{0}::INTEGER")),
    **dict.fromkeys(["uinteger", "bigint"], _Type("bigint", "{0}::BIGINT")),
    "ubigint": _Type("numeric(20,0)", "{0}::DECIMAL(20,0)"),
    "float": _Type("real"),
    "double": _Type("double precision"),
    "varchar": _Type(
        "text", "replace({0}, chr(0), chr(65533))", "contains({0}, chr(0))", "NUL becomes U+FFFD"
    ),
    "blob": _Type("bytea"),
    "uuid": _Type("uuid", "unhex(replace({0}::VARCHAR, '-', ''))"),
    "date": _since_2000("date", "{0} - DATE '2000-01-01'", 32),
    "time": _Type("time without time zone"),
    "timestamp": _TIMESTAMP,
    "timestamp_ns": _TIMESTAMP._replace(**_NANOSECONDS),
    "timestamp with time zone": _TIMESTAMPTZ,
    "timestamptz_ns": _TIMESTAMPTZ._replace(**_NANOSECONDS),
    "interval": _Type("interval", f"unhex({' || '.join(_INTERVAL_PARTS)})"),
}
_CONTAINERS = ("list", "struct", "map", "union", "tuple", "variant")
# JSON has no NaN or Infinity, so they are quoted. The added NaN lets every match start outside a string.
_BARE_WORD = r"""((?:"(?:[^"\\]|\\.)*"|[^"NI-]|-\d)*)(-?Infinity|NaN)"""
_AS_JSON = f"""left(regexp_replace(to_json({{0}}) || 'NaN', '{_BARE_WORD}', '\\1"\\2"', 'g'), -5)"""


class Place(NamedTuple):
    """A table in the database."""

    schema: str
    name: str

    @property
    def sql(self) -> str:
        return f"{ident(self.schema)}.{ident(self.name)}"

    def __str__(self) -> str:
        return f"{self.schema}.{self.name}"


@dataclass(frozen=True)
class Column:
    name: str
    source: str
    """Its name in the lake."""
    source_type: str
    type: _Type

    def sent(self, table: str = "") -> str:
        """Return DuckDB's SQL for the value to send."""
        return self.type.sent.format(table + ident(self.source))

    def comparable(self, table: str) -> str:
        """Return PostgreSQL's SQL for a value that `=` takes."""
        return f"{table}.{ident(self.name)}{'::text' if self.type.name.startswith('json') else ''}"


def columns_of(session: Session, schema: Schema) -> list[Column]:
    names = fitted([f"{name}_" if name in _SYSTEM_COLUMNS else name for name, _ in schema])
    return [
        Column(name, source, sql_type, _type_for(session, sql_type))
        for name, (source, sql_type) in zip(names, schema, strict=True)
    ]


def fitted(names: Sequence[str]) -> list[str]:
    """Cut names as PostgreSQL would, so that the full ones work in queries. Any that clash get a hash."""
    cut = [_cut(name, _LONGEST_NAME) for name in names]
    counts = Counter(map(str.lower, cut))
    return [
        short if counts[short.lower()] == 1 else _hashed(name, names[:index].count(name))
        for index, (name, short) in enumerate(zip(names, cut, strict=True))
    ]


def definitions_sql(columns: Sequence[Column]) -> str:
    return ", ".join(f"{ident(column.name)} {column.type.name}" for column in columns)


def sent_select(columns: Sequence[Column], select: str) -> str:
    sent = (f"{column.sent('lake.')} AS {ident(column.name)}" for column in columns)
    return f"SELECT {', '.join(sent)} FROM ({select}) lake"


def _hashed(name: str, namesakes_before: int) -> str:
    digest = sha256(f"{name}{namesakes_before}".encode()).hexdigest()
    return f"{_cut(name, _LONGEST_NAME - 9)}_{digest[:8]}"


def _cut(name: str, size: int) -> str:
    return name.replace("\0", "\ufffd").encode()[:size].decode(errors="ignore")


def _type_for(session: Session, sql_type: str) -> _Type:
    kind = session.connection.sqltype(sql_type)
    if sql_type == "JSON":  # Not jsonb, which drops repeated keys and refuses some valid documents.
        return _Type("json", _AS_JSON)
    if kind.id == "decimal":
        return _Type("numeric({},{})".format(*(size for _, size in kind.children)))
    if (
        kind.id == "list"
        and session.connection.sqltype(item := str(kind.children[0][1])).id not in _CONTAINERS
    ):
        inner = _type_for(session, item)
        each = "list_transform({{0}}, lambda item: {})"
        altered_sql = inner.altered_sql and f"list_bool_or({each.format(inner.altered_sql.format('item'))})"
        return _Type(f"{inner.name}[]", each.format(inner.sent.format("item")), altered_sql, inner.alteration)
    if kind.id in _CONTAINERS:
        return _Type("json", _AS_JSON)
    return _SCALARS.get(kind.id, _Type("text", "{0}::VARCHAR"))
