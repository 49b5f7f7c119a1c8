"""The faults that rewrite one column's cells, and leave each valid for its type."""

import re
from collections.abc import Callable
from dataclasses import replace

from lakegate.drill.copies import Copy
from lakegate.drill.specimen import PLACE, Column
from lakegate.drill.targets import Target
from lakegate.engine import ident
from lakegate.engine.types import is_timestamp
from lakegate.units.deliveries import DECIMAL_MARKS

_SHIFT_HOURS = 5


def zone_shifted(target: Target) -> Copy:
    column = target.column("column of timestamps", lambda column: is_timestamp(column.type))
    shifted = f"{ident(column.name)} + INTERVAL {_SHIFT_HOURS} HOUR"
    return _retiming(target, column, shifted, f"{column.name} {_SHIFT_HOURS} hours later")


def day_month_swapped(target: Target) -> Copy:
    def swapped(column: Column) -> str:
        name = ident(column.name)
        day = f"try(make_date(year({name}), day({name}), month({name})))"
        return f"({name} + to_days(({day} - {name}::DATE)::INTEGER))::{column.type}"

    column = target.column(
        "date whose day could be a month",
        lambda column: column.is_time and target.count(f"{swapped(column)} <> {ident(column.name)}"),
    )
    return _retiming(target, column, swapped(column), f"{column.name} with day and month swapped")


def misaligned(target: Target) -> Copy:
    column = target.column("column that varies", lambda column: column.distinct > 1)
    cell, order = column.field, f"OVER (PARTITION BY {PLACE} IS NULL ORDER BY _line)"
    source = f"""(
        SELECT *, lead({cell.text}) {order} AS _lg_next_text, lead({cell.kind}) {order} AS _lg_next_kind
        FROM {target.specimen.rows})"""
    rows = f"({target.rows()} AND ({cell.text} <> _lg_next_text) IS TRUE)"
    copy = Copy.of(
        target.specimen, f"{column.name} from the next row in {target.changing(rows, source)}", column
    )
    return replace(copy, rows=source).setting(column, rows, "_lg_next_text", "_lg_next_kind")


def precision_lost(target: Target) -> Copy:
    def has_fraction(column: Column) -> str:
        return f"({column.number} <> round({column.number}) AND abs({column.number}) < 1e15) IS TRUE"

    column = target.column(
        "number with decimals", lambda column: column.number and target.count(has_fraction(column))
    )
    rows = f"({target.rows()} AND {has_fraction(column)})"
    description = f"{column.name} rounded to a whole number in {target.changing(rows)}"
    return multiplying(target, column, rows, f"round({column.number})", 1, description)


def sign_flipped(target: Target) -> Copy:
    column = target.measure()
    rows = f"({target.rows()} AND ({column.number} <> 0 AND isfinite({column.number}::DOUBLE)) IS TRUE)"
    description = f"{column.name} with the other sign in {target.changing(rows)}"
    return multiplying(target, column, rows, str(column.number), -1, description)


def placeholder(target: Target) -> Copy:
    column = target.column("number, text or time", lambda column: column.is_plain)
    if column.is_time:
        return _retiming(target, column, f"'1970-01-01'::{column.type}", f"{column.name} set to 1970-01-01")
    value = "-999" if column.number else "unknown"
    rows = f"({target.rows()} AND ({column.field.text} <> '{value}') IS TRUE)"
    copy = Copy.of(target.specimen, f"{column.name} set to {value} in {target.changing(rows)}", column)
    return copy.setting(column, rows, f"'{value}'", None if column.number else "'text'")


def case_changed(target: Target) -> Copy:
    return _respelling(
        target,
        "letters",
        "in another case",
        lambda text: f"if({text} = upper({text}), lower({text}), upper({text}))",
    )


def separator_changed(target: Target) -> Copy:
    def respelled(text: str) -> str:
        return f"regexp_replace({text}, '[-_ /]', if(contains({text}, '_'), '-', '_'), 'g')"

    return _respelling(target, "a space, hyphen, underscore or slash", "with other separators", respelled)


def leading_zeros_lost(target: Target) -> Copy:
    def respelled(text: str) -> str:
        return rf"regexp_replace({text}, '(^|\D)0+(\d)', '\1\2', 'g')"

    return _respelling(target, "leading zeros", "without leading zeros", respelled)


def _respelling(target: Target, needed: str, change: str, respelled: Callable[[str], str]) -> Copy:
    def differs(column: Column) -> str:
        return f"({respelled(column.field.text)} <> {column.field.text}) IS TRUE"

    column = target.column(
        f"text with {needed}", lambda column: column.type == "VARCHAR" and target.count(differs(column))
    )
    rows = f"({target.rows()} AND {differs(column)})"
    copy = Copy.of(target.specimen, f"{column.name} {change} in {target.changing(rows)}", column)
    return copy.setting(column, rows, respelled(column.field.text))


def _retiming(target: Target, column: Column, moment: str, change: str) -> Copy:
    """The new times are written as ISO 8601 has it, which a column takes whatever its `formats`."""
    rows, kind = f"({target.rows()} AND ({moment} <> {ident(column.name)}) IS TRUE)", column.field.kind
    copy = Copy.of(target.specimen, f"{change} in {target.changing(rows)}", column)
    is_number = f"{kind} IN ('int', 'float', 'exact')"
    return copy.setting(column, rows, f"({moment})::VARCHAR", f"if({is_number}, 'text', {kind})")


def multiplying(target: Target, column: Column, rows: str, value: str, factor: int, description: str) -> Copy:
    """With `value` times `factor` in the rows, spelled as the column's other numbers are."""
    native = column.field.native
    if column.type in ("DOUBLE", "VARCHAR"):
        text = f"printf('%.15g', {value}::DOUBLE * {factor})"
    else:
        text = f"try({value}::{_widened(column.type).replace('BIGINT', 'HUGEINT')} * {factor})::VARCHAR"
    mark = target.feed.read.decimal or target.specimen.detected.get(DECIMAL_MARKS, {}).get(column.name)
    if mark == ",":
        text = f"if({column.field.kind} = 'text', replace({text}, '.', ','), {text})"
    copy = Copy.of(target.specimen, description, column)
    return copy.setting(column, rows, text, stored_as=native and _widened(native[1]))


def _widened(sql_type: str) -> str:
    return re.sub(r"^DECIMAL\(\d+", "DECIMAL(38", sql_type)
