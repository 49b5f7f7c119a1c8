"""What a piece of SQL says, according to DuckDB's own parser.

Asking the engine that will run the SQL means that no query it accepts is refused or misread here.
"""

import json
import re
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any

import duckdb
from duckdb.sqltypes import DuckDBPyType

from lakegate.engine.session import Session
from lakegate.engine.tasks import connect
from lakegate.engine.text import ident
from lakegate.storage import Storage

Node = dict[str, Any]

_IMPURE_FUNCTIONS = frozenset(
    """now today random uuid uuidv4 uuidv7 gen_random_uuid setseed nextval currval setval getenv
    get_current_time get_current_timestamp transaction_timestamp current_localtime current_localtimestamp
    current_date current_setting current_query current_query_id current_connection_id current_database
    current_catalog current_transaction_id txid_current ago
    pg_postmaster_start_time query query_table""".split()  # noqa: SIM905
)
_IMPURE_WORDS = frozenset(
    ["current_date", "current_time", "current_timestamp", "localtime", "localtimestamp", "current_catalog"]
)
_USUAL_AGGREGATES = frozenset(["count", "count_star", "sum", "avg", "min", "max"])
_AGGREGATE_MACROS = frozenset(
    """geomean geometric_mean wavg weighted_avg
    json_group_array json_group_object json_group_structure""".split()  # noqa: SIM905
)

_parsing = threading.Lock()


class BadSql(ValueError):
    def __init__(self, problem: str, line: int = 1) -> None:
        super().__init__(problem)
        self.line = line


@dataclass(frozen=True, slots=True)
class Token:
    text: str
    """Lower case, unless it is quoted."""
    start: int
    end: int


@cache
def _parser() -> duckdb.DuckDBPyConnection:
    database = connect(threads=1)
    database.execute("SET enable_external_access = false")
    return database


def open_parser() -> None:
    """Open the database that parses, unless it is open. The first question does so too."""
    with _parsing:
        _parser()


def confined_session(storage: Storage) -> Session:
    """Return a session that can open no file, so SQL that reaches past its inputs fails in it."""
    with _parsing:
        return Session(_parser(), storage)


def _ask(sql: str, *parameters: object) -> list[tuple[Any, ...]]:
    with _parsing:
        return _parser().execute(sql, parameters).fetchall()


def parse_type(sql_type: str) -> DuckDBPyType | None:
    """Return the type, or None for the few that DuckDB prints but cannot read, such as an empty TUPLE."""
    with _parsing:
        try:
            # Not `duckdb.sqltype`: it uses the caller's default connection, which downloads extensions.
            return _parser().sqltype(sql_type)
        except (duckdb.CatalogException, duckdb.InvalidInputException):
            return None


@lru_cache(maxsize=512)
def tokens(sql: str) -> tuple[Token, ...]:
    """Return the words and signs of `sql`, without comments."""
    data = sql.encode()
    marks = [*duckdb.tokenize(sql), (len(data), None)]
    scanned = []
    position = len(data[: marks[0][0]].decode())
    for (start, kind), (end, _) in pairwise(marks):
        stretch = data[start:end].decode()
        text = stretch.rstrip()
        if kind != duckdb.token_type.comment:
            is_quoted = kind == duckdb.token_type.string_const or text.startswith('"')
            scanned.append(Token(text if is_quoted else text.lower(), position, position + len(text)))
        position += len(stretch)
    return tuple(scanned)


def bare(sql: str) -> str:
    """Return `sql` without a closing semicolon or comment, ready to be put in brackets."""
    kept = list(tokens(sql))
    while kept and kept[-1].text == ";":
        kept.pop()
    return sql[: kept[-1].end] if kept else ""


def line_at(sql: str, offset: int) -> int:
    return sql.count("\n", 0, offset) + 1


@lru_cache(maxsize=512)
def parse(sql: str) -> Node | None:
    """Return the tree of one SELECT; None for a PIVOT whose columns come from the data, which has no tree."""
    [(text,)] = _ask("SELECT json_serialize_sql(?::VARCHAR)", sql)
    parsed = json.loads(text)
    if parsed.get("error_type") == "parser":
        raise BadSql(parsed["error_message"], line_at(sql, int(parsed.get("position", 0))))
    words = [token.text for token in tokens(bare(sql))]
    if not words or ";" in words:
        raise BadSql("there must be exactly one statement")
    if not parsed["error"]:
        node: Node = parsed["statements"][0]["node"]
        return node
    if "pivot" in words or "pivot_wider" in words:
        try:  # Only a query can stand in a FROM clause.
            with _parsing:
                _parser().extract_statements(f"FROM ({bare(sql)})")
            return None
        except duckdb.Error:
            pass
    raise BadSql("only a SELECT is allowed here")


def expression(sql: str) -> Node:
    node = parse(f"SELECT {sql}")
    is_alone = node and len(node.get("select_list", ())) == 1 and node["from_table"]["type"] == "EMPTY"
    if not node or not is_alone or node["select_list"][0].get("alias") or node.get("where_clause"):
        raise BadSql("this must be one SQL expression")
    tree: Node = node["select_list"][0]
    return tree


@cache
def _template() -> str:
    return str(_ask("SELECT json_serialize_sql('SELECT 1')")[0][0])


def render(node: Node) -> str:
    """Return the SQL of an expression's tree."""
    statement = json.loads(_template())
    statement["statements"][0]["node"]["select_list"] = [node]
    [(sql,)] = _ask("SELECT json_deserialize_sql(?::JSON)", json.dumps(statement))
    return str(sql).removeprefix("SELECT ").replace("count_star()", "count(*)")


def walk(tree: object, into_subqueries: bool = True) -> Iterator[Node]:
    pending = [tree]
    while pending:
        item = pending.pop()
        if isinstance(item, dict):
            yield item
            pending += [value for key, value in item.items() if into_subqueries or key != "subquery"]
        elif isinstance(item, list):
            pending += item


@lru_cache(maxsize=512)
def tables(sql: str) -> dict[str, int]:
    """Return each `layer.table` that a SELECT reads, in lower case, with its line."""
    tree = parse(sql)
    if tree is None:
        return dotted_names(sql)
    nodes = [node for node in walk(tree) if node.get("type") == "BASE_TABLE" and node["schema_name"]]
    data = sql.encode()
    return {
        f"{node['schema_name']}.{node['table_name']}".lower(): data.count(b"\n", 0, node["query_location"])
        + 1
        for node in sorted(nodes, key=lambda node: -node["query_location"])
    }


def dotted_names(sql: str) -> dict[str, int]:
    """Return each `a.b` in a place where a table may stand, for SQL that has no tree."""
    words = tokens(sql)
    return {
        f"{_unquoted(layer)}.{_unquoted(name)}": line_at(sql, layer.start)
        for before, layer, dot, name in zip(words, words[1:], words[2:], words[3:], strict=False)
        if dot.text == "." and before.text in ("from", "join", "pivot", "pivot_wider", "unpivot", ",")
    }


def _unquoted(token: Token) -> str:
    return re.sub(r'^["`]|["`]$', "", token.text).lower()


def require_pure(sql: str) -> None:
    """Refuse SQL whose result depends on anything but its inputs."""
    padded = [Token("", 0, 0), *tokens(sql), Token("", 0, 0)]
    for before, token, after in zip(padded, padded[1:], padded[2:], strict=False):
        is_call = after.text == "(" and _unquoted(token) in _IMPURE_FUNCTIONS
        is_word = token.text in _IMPURE_WORDS and before.text not in (".", "as")
        if is_call or is_word:
            raise _impure(f"`{token.text}{'()' if is_call else ''}`", line_at(sql, token.start))
    for node in walk(parse(sql)):
        if node.get("function_name") == "age" and len(node["arguments"]) == 1:
            raise _impure("`age()` with one argument", 1)
        if isinstance(node.get("sample"), dict) and node["sample"].get("seed", -1) < 0:
            raise _impure("a sample with no seed", 1)


def _impure(what: str, line: int) -> BadSql:
    return BadSql(
        f"{what} can differ from run to run, so a rebuild would not give the same rows. "
        "Use a column instead; a feed can derive one from `_as_of`",
        line,
    )


@cache
def _aggregates() -> frozenset[str]:
    names = _ask("SELECT DISTINCT function_name FROM duckdb_functions() WHERE function_type = 'aggregate'")
    return _AGGREGATE_MACROS | {name for (name,) in names}


@cache
def _keywords() -> frozenset[str]:
    reserved = "SELECT keyword_name FROM duckdb_keywords() WHERE keyword_category <> 'unreserved'"
    return frozenset(word for (word,) in _ask(reserved))


@lru_cache(maxsize=1024)
def spelled(name: str) -> str:
    """Return a column's name as a person would write it in SQL: quoted only if it must be."""
    is_plain = re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) and name.lower() not in _keywords()
    return name if is_plain else ident(name)


def is_aggregate(node: Node) -> bool:
    calls = (child for child in walk(node, into_subqueries=False) if child.get("class") == "FUNCTION")
    names = {call["function_name"].lower() for call in calls if not call["is_operator"]}
    # Listing all aggregates takes 30 ms, which the usual ones spare a run.
    return bool(names and (names & _USUAL_AGGREGATES or names & _aggregates()))


def holds(condition: str) -> str:
    """Return SQL for whether a user's condition is true. It is false where that is NULL or fails."""
    return f"(try({bare(condition)}) IS TRUE)"
