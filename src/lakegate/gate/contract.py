"""A contract's columns and types, and the mistakes in it that only the engine can see."""

import re
from collections.abc import Iterator, Sequence

from lakegate.engine import QueryError, Session, literal, syntax, typed_nulls
from lakegate.engine.types import is_numeric, storable_type
from lakegate.errors import did_you_mean
from lakegate.gate.aggregates import evaluate
from lakegate.gate.cells import a_type, plain_value
from lakegate.gate.masked_contract import check_masks
from lakegate.gate.results import GATE_CHECKS
from lakegate.project import Column, Feed
from lakegate.project.control import KNOWN_FIGURES, Control
from lakegate.project.fields import Misplaced
from lakegate.readers import match_key, numbers, times
from lakegate.readers.figures import group_names, in_full
from lakegate.readers.names import punctuated_key
from lakegate.readers.text import is_encoding
from lakegate.units import Schema

Path = tuple[str | int, ...]

_NOT_RE2 = "this is not a regular expression that RE2 takes"
_UNCLEAR_ZONES = "ACT|AET|AGT|ART|AST|BET|BST|CNT|CST|CTT|ECT|IET|IST|MIT|NET|NST|PLT|PNT|PRT|PST|SST|VST"
"""Not in the tz database. The engine has its own meaning for each, such as Bangladesh for BST."""

_derived_schemas: dict[str, Schema] = {}


def contract_schema(session: Session, feed: Feed) -> Schema:
    """Return the declared and derived columns, unmasked. Raises `Misplaced` if the contract cannot work."""
    _check_reading(session, feed)
    _check_names(feed)
    for name, column in feed.columns.items():
        _check_syntax(session, ("columns", name), column)
        _check_constants(session, ("columns", name), column)
    schema = declared_schema(feed) + derived_schema(session, feed)
    if feed.delete_when:
        _check_condition(session, schema, feed.delete_when)
    if feed.control:
        _check_control(session, feed.control, schema)
    check_masks(feed)
    return schema


def declared_schema(feed: Feed) -> Schema:
    return tuple((name, column.sql_type) for name, column in feed.columns.items())


def origin_schema(feed: Feed) -> Schema:
    """Return the columns that tell `derive` where a record is from."""
    # Another sender of the feed may send archives or workbooks, which this sender's contract does not show.
    names = {name.lower() for name in (*feed.columns, *feed.derive)}
    is_known = {"_member": feed.has_members, "_sheet": feed.read.sheet is not None}
    places = [name for name in is_known if (is_known[name] or feed.has_senders) and name not in names]
    texts = ["_file", *["_sender"] * feed.has_senders, *places]
    return (*((name, "VARCHAR") for name in texts), ("_as_of", "TIMESTAMP"))


def derived_schema(session: Session, feed: Feed) -> Schema:
    if feed.derive and feed.rows_fingerprint not in _derived_schemas:
        known = declared_schema(feed) + origin_schema(feed)
        derived: Schema = ()
        for name, sql in feed.derive.items():
            derived += ((name, _derived_type(session, known + derived, name, sql)),)
        _derived_schemas[feed.rows_fingerprint] = derived
    return _derived_schemas[feed.rows_fingerprint] if feed.derive else ()


def _derived_type(session: Session, known: Schema, name: str, sql: str) -> str:
    try:
        return storable_type(_row_value_type(session, known, sql))
    except syntax.BadSql as error:
        raise Misplaced(("derive", name), f"`{name}` cannot be derived: {error}") from error


def _check_condition(session: Session, schema: Schema, sql: str) -> None:
    try:
        kind = _row_value_type(session, schema, sql)
    except syntax.BadSql as error:
        raise Misplaced(("delete_when",), f"`delete_when` cannot be computed: {error}") from error
    if kind != "BOOLEAN":
        raise Misplaced(("delete_when",), "`delete_when` must be true or false for a row, like op = 'D'")


def _row_value_type(session: Session, known: Schema, sql: str) -> str:
    """Return the type of an expression over one row. Raises BadSql if it is anything else."""
    tree = syntax.expression(sql)
    syntax.require_pure(f"SELECT {sql}")
    if any(node.get("class") in ("SUBQUERY", "WINDOW", "STAR") for node in syntax.walk(tree)):
        raise syntax.BadSql(_ONE_ROW)
    try:
        [(_, kind)] = session.schema(f"SELECT try({syntax.bare(sql)}) FROM ({typed_nulls(known)})")
    except QueryError as error:
        raise syntax.BadSql(_ONE_ROW if re.search(r"TRY|UNNEST", str(error)) else str(error)) from error
    return kind


_ONE_ROW = (
    "it must be one value computed from its own row; aggregates, windows and other tables belong in a model"
)


def _check_reading(session: Session, feed: Feed) -> None:
    encoding, zone = feed.read.encoding, feed.read.timezone
    if encoding is not None and not is_encoding(encoding):
        problem = f"`{encoding}` is not an encoding; write it like utf-8, utf-16 or cp1252"
        raise Misplaced(("read", "encoding"), problem)
    if feed.read.only is not None:
        _require(session, numbers.matches("''", feed.read.only), ("read", "only"), _NOT_RE2)
    if zone is not None:
        problem = f"`{zone}` is not a time zone; write it like Europe/Paris"
        if re.fullmatch(r"(?i)(utc|gmt)?[-+].*", zone):  # Conventions disagree on which way the sign points.
            raise Misplaced(("read", "timezone"), problem)
        if re.fullmatch(_UNCLEAR_ZONES, zone, re.IGNORECASE):
            raise Misplaced(("read", "timezone"), f"{problem}, since an abbreviation can mean several")
        _require(
            session,
            f"timezone({literal(zone)}, TIMESTAMP '2000-01-01')::VARCHAR",
            ("read", "timezone"),
            problem,
        )


def _check_names(feed: Feed) -> None:
    column_of = {name: name for name in feed.columns}
    column_of_match_key = {match_key(name): name for name in feed.columns}
    for name, column in feed.columns.items():
        for alias in column.aliases:
            owner = column_of.setdefault(alias, name)
            if owner == name and match_key(alias) != match_key(name) and not _may_resemble(alias):
                owner = column_of_match_key.setdefault(match_key(alias), name)
            if owner != name:
                raise Misplaced(("columns", name, "aliases"), f"the header `{alias}` already means `{owner}`")
    for index, check in enumerate(feed.checks):
        if check.name in GATE_CHECKS or (feed.control and check.name == "control"):
            raise Misplaced(
                ("checks", index), f"the row gate has a check named `{check.name}`; choose another name"
            )


def _may_resemble(alias: str) -> bool:
    """Whether an alias has punctuation by which it can be told from another column's header."""
    return punctuated_key(alias) != match_key(alias)


def _check_syntax(session: Session, path: Path, column: Column) -> None:
    if column.pattern is not None:
        _require(session, numbers.matches("''", column.pattern), (*path, "pattern"), _NOT_RE2)
    for date_format in column.formats:
        if not re.search(r"%-?[YyGcx]", date_format):
            raise Misplaced(
                (*path, "formats"), f"`{date_format}` has no year; write a strptime pattern, like %d/%m/%Y"
            )
        parsed = f"try_strptime('', {literal(date_format)})::VARCHAR"
        _require(session, parsed, (*path, "formats"), f"`{date_format}` is not a strptime pattern")


def _check_control(session: Session, control: Control, schema: Schema) -> None:
    figures: set[str] = set()
    for below, pattern in control.patterns.items():
        path = ("control", *below)
        if not pattern:
            raise Misplaced(path, "this pattern is empty; write a regular expression, or remove the key")
        for form in (pattern, in_full(pattern)):
            _require(session, numbers.matches("''", form), path, _NOT_RE2)
        for name in group_names(pattern).values():
            if name not in (known := (*KNOWN_FIGURES, *control.totals)):
                advice = (
                    f"Add its aggregate, such as `totals: {{{name}: sum(amount)}}`, or take away its name"
                )
                raise Misplaced(
                    path, f"the group `{name}` has no entry in `totals`.{did_you_mean(name, known)} {advice}"
                )
            figures.add(name)
    for name, sql in control.totals.items():
        path = ("control", "totals", name)
        if name not in figures:
            raise Misplaced(path, f"no pattern gives `{name}`. Put a group `(?P<{name}>...)` in one")
        try:
            _check_total(session, sql, schema)
        except (syntax.BadSql, QueryError) as error:
            raise Misplaced(path, f"`{name}` cannot be computed: {error}") from error


def _check_total(session: Session, sql: str, schema: Schema) -> None:
    tree = syntax.expression(sql)
    syntax.require_pure(f"SELECT {sql}")
    looks_further = any(node.get("class") in ("SUBQUERY", "WINDOW") for node in syntax.walk(tree))
    if looks_further or not syntax.is_aggregate(tree):
        raise syntax.BadSql("it must be an aggregate of the feed's columns, such as sum(amount)")
    session.schema(f"SELECT {syntax.bare(sql)} FROM ({typed_nulls(schema)})")
    evaluate(session, sql, typed_nulls(schema))


def _require(session: Session, expression: str, path: Path, problem: str) -> None:
    try:
        session.rows(f"SELECT {expression}")
    except QueryError as error:
        raise Misplaced(path, f"{problem} ({str(error)[:120]})") from error


def _constants(column: Column) -> Iterator[tuple[str, str]]:
    given = {
        "min": [column.min],
        "max": [column.max],
        "values": column.values or (),
        "map": column.map.values(),
    }
    return ((option, text) for option, texts in given.items() for text in texts if text is not None)


def _check_constants(session: Session, path: Path, column: Column) -> None:
    constants = list(_constants(column))
    wrong = misfits(session, column.sql_type, [text for _, text in constants])
    for option, text in constants:
        if text in wrong:
            raise Misplaced((*path, option), f"`{text}` is not {a_type(column.type)}")


def misfits(session: Session, kind: str, texts: Sequence[str]) -> set[str]:
    """Return those of a contract's constants that are not exactly a value of this SQL type."""
    unsure = [
        text
        for text in texts
        if kind != "VARCHAR" and not (kind in ("BIGINT", "DOUBLE") and re.fullmatch(r"-?[0-9]{1,18}", text))
    ]
    if not unsure:
        return set()
    if is_numeric(kind):
        exact_value = numbers.any_number("text", kind, ".")
    elif kind in times.TIME_TYPES:
        exact_value = times.any_time("text", kind, times.UTC, None, iso_only=True)
    else:
        exact_value = numbers.any_bool("text") if kind == "BOOLEAN" else plain_value("text", kind)
    listed = ", ".join(map(literal, unsure))
    wrong = session.rows(
        f"FROM unnest([{listed}]) given(text) WHERE ({exact_value} = try_cast(text AS {kind})) IS NOT TRUE"
    )
    return {text for (text,) in wrong}
