"""How far back a model's window functions look, as far as its SQL tells."""

import math

from lakegate.engine import syntax


def lookback_rows(tree: syntax.Node | None, partition_by: str) -> float | None:
    """Return how many rows back a query's window functions look.

    It is infinite if a window is unbounded or looks ahead, and None if windows alone do not tell.
    """
    nodes = list(syntax.walk(tree))
    column = partition_by.lower()
    # One SELECT's windows look back side by side, but those of the next look back from there.
    rows = sum(_select_lookback(node, column) for node in nodes if node.get("type") == "SELECT_NODE")
    read = [(node["schema_name"], node["table_name"]) for node in nodes if node.get("type") == "BASE_TABLE"]
    return rows if rows == math.inf or (rows and len(set(read)) == len(read)) else None


def _select_lookback(select: syntax.Node, column: str) -> float:
    nodes = syntax.walk([select["select_list"], select.get("qualify")], into_subqueries=False)
    return max((_window_lookback(node, column) for node in nodes if node.get("class") == "WINDOW"), default=0)


def _window_lookback(window: syntax.Node, column: str) -> float:
    if any(expression.get("column_names", [""])[-1].lower() == column for expression in window["partitions"]):
        return 0
    if window["type"] == "WINDOW_LAG" and not window["ignore_nulls"]:
        arguments = window["arguments"]
        return _count(arguments[1]["expression"]) if len(arguments) > 1 else 1
    is_trailing = window["end"] in ("CURRENT_ROW_ROWS", "EXPR_PRECEDING_ROWS")
    if window["start"] == "EXPR_PRECEDING_ROWS" and is_trailing and window["type"] != "WINDOW_LEAD":
        return _count(window["start_expr"])
    return math.inf


def _count(expression: syntax.Node) -> float:
    text = syntax.render(expression)
    return int(text) if text.isdigit() else math.inf
