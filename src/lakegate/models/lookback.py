"""How far back a model's window functions look, as far as its SQL tells."""

import math

from lakegate.engine import syntax


def lookback_rows(tree: syntax.Node | None, partition_by: str) -> float | None:
    """Infinite if a window is unbounded or looks ahead; None if window functions are not the whole story."""
    nodes = list(syntax.walk(tree))
    column = partition_by.lower()
    # One SELECT's windows look back side by side, but those of the next look back from there.
    reach = sum(_select_reach(node, column) for node in nodes if node.get("type") == "SELECT_NODE")
    read = [(n["schema_name"], n["table_name"]) for n in nodes if n.get("type") == "BASE_TABLE"]
    return reach if reach == math.inf or (reach and len(set(read)) == len(read)) else None


def _select_reach(select: syntax.Node, column: str) -> float:
    nodes = syntax.walk([select["select_list"], select.get("qualify")], into_subqueries=False)
    return max((_window_reach(node, column) for node in nodes if node.get("class") == "WINDOW"), default=0)


def _window_reach(window: syntax.Node, column: str) -> float:
    if any(each.get("column_names", [""])[-1].lower() == column for each in window["partitions"]):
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
