"""Telling from a query which partitions it cannot need, before any file is opened or fetched."""

import copy
from collections.abc import Iterator, Sequence

from lakegate.engine import syntax
from lakegate.engine.session import QueryError, Session
from lakegate.engine.syntax import Node
from lakegate.engine.text import ident

_PLAIN = frozenset(
    ["COLUMN_REF", "CONSTANT", "COMPARISON", "CONJUNCTION", "OPERATOR", "BETWEEN", "CAST", "FUNCTION", "TYPE"]
)


def needed(
    session: Session, sql: str, table: str, column: tuple[str, str], values: Sequence[str | None]
) -> list[str | None]:
    """Return those `values` of a table's column (its name and type) whose rows can affect the query."""
    name, sql_type = column
    conditions = _conditions(sql, table.lower(), name.lower())
    if not conditions:
        return list(values)
    candidates = f"SELECT v AS _lg_value, v::{sql_type} AS {ident(name)} FROM unnest(?::VARCHAR[]) t(v)"
    try:
        kept = session.rows(
            f"SELECT _lg_value FROM ({candidates}) WHERE {' OR '.join(conditions)}", [list(values)]
        )
    except QueryError:
        return list(values)  # The query itself will say what is wrong.
    return [value for (value,) in kept]


def _conditions(sql: str, table: str, column: str) -> list[str]:
    """Return one condition for each mention of the table; none if any mention is unrestricted."""
    nodes = list(syntax.walk(syntax.parse(sql)))
    conditions = []
    for select in nodes:
        if select.get("type") != "SELECT_NODE" or not select["where_clause"] or select["sample"]:
            continue
        for mention in _filterable(select["from_table"]):
            if _names(mention, table):
                alias = mention["alias"].lower()
                spellings = (
                    [[column], [alias, column]]
                    if alias
                    else [[*table.split(".")[start:], column] for start in (0, 1, 2)]
                )
                terms = [_over(term, spellings) for term in _terms(select["where_clause"])]
                conditions += [f"({' AND '.join(filter(None, terms))})"] if any(terms) else []
    return conditions if len(conditions) == sum(_names(node, table) for node in nodes) else []


def _names(node: Node, table: str) -> bool:
    return node.get("type") == "BASE_TABLE" and f"{node['schema_name']}.{node['table_name']}".lower() == table


def _filterable(source: Node) -> Iterator[Node]:
    """Return the tables of a FROM clause that give the same result if WHERE is applied to them first."""
    if source.get("sample") or source.get("column_name_alias"):
        return
    if source["type"] == "BASE_TABLE":
        yield source
    elif source["type"] == "JOIN" and source["ref_type"] in ("REGULAR", "CROSS", "NATURAL"):
        if source["join_type"] in ("INNER", "LEFT", "SEMI", "ANTI"):
            yield from _filterable(source["left"])
        if source["join_type"] == "INNER":
            yield from _filterable(source["right"])


def _terms(condition: Node) -> Iterator[Node]:
    if condition["type"] == "CONJUNCTION_AND":
        for child in condition["children"]:
            yield from _terms(child)
    else:
        yield condition


def _over(term: Node, spellings: list[list[str]]) -> str | None:
    """Return the term's SQL, if it depends only on the column that has these spellings."""
    term = copy.deepcopy(term)
    expressions = [node for node in syntax.walk(term) if "class" in node]
    if any(
        node["class"] not in _PLAIN or node.get("function_name") in ("random", "uuid") for node in expressions
    ):
        return None
    references = [node for node in expressions if node["class"] == "COLUMN_REF"]
    for reference in references:
        if [name.lower() for name in reference["column_names"]] not in spellings:
            return None
        reference["column_names"] = reference["column_names"][-1:]
    return f"({syntax.render(term)})" if references else None
