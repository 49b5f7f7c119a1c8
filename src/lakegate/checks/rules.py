"""What a check's SQL means: its scope, the tables it reads, and the test for one row or group."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from lakegate.engine import ident, syntax, table_name
from lakegate.project import Check


@dataclass(frozen=True, slots=True)
class Predicate:
    sql: str
    is_aggregate: bool
    operands: tuple[str, ...]
    """The sides of its comparisons that are not constants: what it measures."""
    untested: tuple[str, ...]
    """Those of the operands whose columns it does not itself test for NaN."""


@lru_cache(maxsize=512)
def predicate(text: str) -> Predicate:
    node = syntax.expression(text)
    sides = {syntax.render(side): side for side in _compared(node) if not _is_constant(side)}
    tested = _columns([inner for inner in syntax.walk(node) if _tests_for_nan(inner)])
    untested = (sql for sql, side in sides.items() if tested.isdisjoint(_columns(side)))
    return Predicate(syntax.bare(text), syntax.is_aggregate(node), tuple(sides), tuple(untested))


def _tests_for_nan(node: syntax.Node) -> bool:
    if node.get("class") == "COMPARISON":
        sides = [node["left"], node["right"]]
    else:
        sides = node["children"] if node.get("type") in ("COMPARE_IN", "COMPARE_NOT_IN") else []
    constants = (syntax.render(side).lower() for side in sides if _is_constant(side))
    return node.get("function_name", "").lower() == "isnan" or any("'nan'" in sql for sql in constants)


def _columns(tree: object) -> set[str]:
    return {
        node["column_names"][-1].lower() for node in syntax.walk(tree) if node.get("class") == "COLUMN_REF"
    }


def _compared(node: syntax.Node) -> Iterator[syntax.Node]:
    if node["class"] == "COMPARISON":
        yield from (node["left"], node["right"])
    elif node["class"] == "BETWEEN":
        yield from (node["input"], node["lower"], node["upper"])
    elif node["type"] == "COMPARE_NOT_IN":
        yield node["children"][0]
    elif node["class"] == "CONJUNCTION" or node["type"] == "OPERATOR_NOT":
        for child in node["children"]:
            yield from _compared(child)


def _is_constant(node: syntax.Node) -> bool:
    return not (syntax.is_aggregate(node) or _columns(node))


def is_row_rule(check: Check) -> bool:
    return bool(check.references) or bool(check.expect and not predicate(check.expect).is_aggregate)


def can_run_per_batch(check: Check) -> bool:
    """Whether it gives the same results when many batches are in one table, which is grouped by batch."""
    if not (written := check.expect or check.drift):
        return not check.query
    return not any(map(_sees_whole_table, syntax.walk(syntax.expression(written))))


def _sees_whole_table(node: syntax.Node) -> bool:
    """Whether it may stand for all the rows, or all the columns, of the table that is checked."""
    if node.get("type") == "BASE_TABLE":
        return not node["schema_name"]
    if node.get("class") == "COLUMN_REF":
        return bool(node["column_names"][-1].lower() == "this")
    return node.get("class") in ("WINDOW", "STAR", "POSITIONAL_REFERENCE")


def reads(check: Check) -> set[str]:
    """Return the tables that a check reads other than its batch, in lower case."""
    if check.references:
        return {".".join(target.split(".")[:2]).lower() for target in check.references.values()}
    sql = statement(check)
    return set(syntax.tables(sql)) if sql else set()


def statement(check: Check) -> str | None:
    """Return the SQL that the user wrote for a check, as a SELECT."""
    written = check.expect or check.drift
    return f"SELECT {written}" if written else check.query


def on_fail(check: Check, is_feed: bool) -> Literal["hold", "warn", "quarantine"]:
    # The row gate is stateless, so a rule that reads another table cannot quarantine.
    quarantines = is_feed and is_row_rule(check) and not reads(check)
    return check.on_fail or ("quarantine" if quarantines else "hold")


def passes(check: Check) -> str:
    """Return SQL that is true or false, never NULL, for one row or group of `expect` or `references`."""
    if check.exempt and is_row_rule(check):
        return f"CASE WHEN {syntax.holds(check.exempt)} THEN true ELSE {_test(check)} END"
    return _test(check)


def _test(check: Check) -> str:
    if check.references:
        return " AND ".join(_exists(ident(column), target) for column, target in check.references.items())
    rule = predicate(check.expect or "")
    tests = [f"coalesce(({rule.sql}), {check.nulls == 'pass'})"]
    # DuckDB sorts NaN above every number, so `NaN >= 0` would pass.
    tests += [
        f"(typeof({side}) IN ('DOUBLE', 'FLOAT') AND isnan(try_cast({side} AS DOUBLE))) IS NOT TRUE"
        for side in rule.untested
    ]
    return " AND ".join(tests)


def _exists(column: str, target: str) -> str:
    layer, table, name = target.split(".", 2)
    known = f"SELECT _lg_target.{ident(name)} FROM {table_name(f'{layer}.{table}')} _lg_target"
    return f"({column} IS NULL OR coalesce({column} IN ({known}), false))"
