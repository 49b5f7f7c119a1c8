"""Invariants of how values are written: case, separators, width and decimal places."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from operator import itemgetter

from lakegate.checks.learned.column_stats import FEWEST_DECIMALS, MARKS, MOST_DECIMALS, VALUE_WIDTH
from lakegate.checks.learned.history import ColumnHistory, Stats
from lakegate.checks.learned.invariants import Invariant, counting, passing_nulls
from lakegate.engine import literal
from lakegate.units import Reason
from lakegate.units.wording import CheckCode

SHAPES = ("case", "separators", "width", "precision")

_FEW_VALUES = 12
"""Among so few whole numbers, as among months, a round one is just one of them."""
_CASES = {
    "upper": (CheckCode.IS_UPPER_CASE, "{0} <> upper({0}) OR {0} = lower({0})"),
    "lower": (CheckCode.IS_LOWER_CASE, "{0} <> lower({0}) OR {0} = upper({0})"),
    "mixed": (CheckCode.IS_MIXED_CASE, "{0} = upper({0}) OR {0} = lower({0})"),
}
_MARK_NAMES = {"digit": CheckCode.A_DIGIT, "letter": CheckCode.A_LETTER, "foreign": CheckCode.NOT_ASCII}


def shapes(column: ColumnHistory) -> Iterator[Invariant]:
    now, before = column.now, column.past[-1]
    if column.is_label:
        return
    if "decimals" in now and before.get("decimals"):
        yield from _precision(column)
    if "widths" in now and "widths" in before:
        if "size" not in before or _has_leading_zeros(before):  # Numbers grow longer by themselves.
            yield from _width(column)
        if "size" not in before:
            yield from _case(column)
            yield from _separators(column)
            yield _spelling(column)


def _has_leading_zeros(stats: Stats) -> bool:
    return "." not in stats["marks"] and 0 <= stats["min"] < 10 ** (_quantile(stats["widths"], 0) - 1) > 1


def _shape(
    column: ColumnHistory,
    metric: str,
    needs: str,
    rule: str,
    cause: Reason,
    broken: Callable[[Stats], float],
    is_written: bool = False,
) -> Invariant:
    hint = CheckCode.MAYBE_ROUNDED if cause.code is CheckCode.HAS_FEW_DECIMALS else CheckCode.MAYBE_NEW_FORMAT
    count, check = counting(column, needs, broken), passing_nulls(rule) if is_written else None
    return Invariant(
        metric,
        column.name,
        rule,
        cause,
        count,
        hint,
        witness=column.sql,
        is_scale_free=metric in ("case", "separators") or cause.code is CheckCode.HAS_OTHER_WIDTH,
        is_strict=is_written,
        tolerated=0.5 if metric == "precision" else 0.2,
        check=check,
    )


def _spelling(column: ColumnHistory) -> Invariant:
    text = column.text
    unpadded = rf"regexp_replace(lower({text}), '(^|[^0-9])0+([0-9])', '\1\2', 'g')"
    bare = f"regexp_replace({unpadded}, '[[:punct:] ]', '', 'g')"
    rule = f"{text} = mode({text} ORDER BY {text}) OVER (PARTITION BY {bare})"
    count = counting(column, "respelled", itemgetter("respelled"))
    return Invariant(
        "spelling", column.name, rule, Reason(CheckCode.IS_RESPELLED, column.name), count, is_strict=True
    )


def _case(column: ColumnHistory) -> Iterator[Invariant]:
    shape, text, before = partial(_shape, column, "case", "case"), column.text, column.past[-1]["case"]
    used = [case for case, count in before.items() if count]
    for case, (code, rule) in _CASES.items():
        if used not in (["upper"], ["lower"]):
            yield shape(rule.format(text), Reason(code, column.name), partial(_in_case, [case]))
        elif used == [case]:
            cause = Reason(
                CheckCode.IS_NOT_UPPER_CASE if case == "upper" else CheckCode.IS_NOT_LOWER_CASE, column.name
            )
            yield shape(
                f"{text} = {case}({text})", cause, partial(_in_case, list(_CASES.keys() - used)), True
            )


def _in_case(cases: list[str], stats: Stats) -> int:
    return sum(stats["case"][case] for case in cases)


def _separators(column: ColumnHistory) -> Iterator[Invariant]:
    shape, before = partial(_shape, column, "separators", "marks"), column.past[-1]
    for mark in dict.fromkeys([*before["marks"], *column.now["marks"]]):
        function, pattern = ("regexp_matches", MARKS[mark]) if mark in MARKS else ("contains", mark)
        has_it = f"{function}({column.text}, {literal(pattern)})"
        name = Reason(_MARK_NAMES[mark]) if mark in MARKS else Reason.of(CheckCode.SEPARATOR, separator=mark)
        if before["marks"].get(mark, 0) < before["seen"] / 2:
            cause = Reason.of(CheckCode.HAS_MARK, column.name, mark=name)
            yield shape(f"NOT {has_it}", cause, partial(_with_mark, mark))
        else:
            cause = Reason.of(CheckCode.LACKS_MARK, column.name, mark=name)
            yield shape(has_it, cause, partial(_without_mark, mark), mark not in MARKS)


def _with_mark(mark: str, stats: Stats) -> int:
    return int(stats["marks"].get(mark, 0))


def _without_mark(mark: str, stats: Stats) -> int:
    return int(stats["seen"] - _with_mark(mark, stats))


def _width(column: ColumnHistory) -> Iterator[Invariant]:
    shape, length = partial(_shape, column, "width", "widths"), f"length({column.text})"
    before = column.past[-1]
    widths, most = before["widths"], _quantile(before["widths"], 1)
    has_grown_a_digit = "digit" in before["marks"] and _quantile(column.now["widths"], 1) == most + 1
    if len(widths) == 1 and most < VALUE_WIDTH:
        cause = Reason.of(CheckCode.HAS_OTHER_WIDTH, column.name, width=most)
        fixed = shape(f"{length} = {most}", cause, partial(_of_other_width, most), True)
        yield replace(fixed, may_hold=not has_grown_a_digit or _quantile(column.now["widths"], 0) < most)
        return
    for least in dict.fromkeys(_quantile(widths, share) for share in (0, 0.02, 0.1)):
        cause = Reason.of(CheckCode.IS_SHORTER, column.name, width=least)
        yield shape(f"{length} >= {least}", cause, partial(_between, "widths", 0, least - 1))
    if most < VALUE_WIDTH and not has_grown_a_digit:
        cause = Reason.of(CheckCode.IS_LONGER, column.name, width=most)
        yield shape(f"{length} <= {most}", cause, partial(_between, "widths", most + 1, VALUE_WIDTH))


def _of_other_width(width: int, stats: Stats) -> int:
    return int(stats["seen"] - stats["widths"].get(str(width), 0))


def _precision(column: ColumnHistory) -> Iterator[Invariant]:
    shape, number = partial(_shape, column, "precision", "decimals"), column.double
    most = _quantile(column.past[-1]["decimals"], 1)
    for places in range(FEWEST_DECIMALS, most):
        if column.now["decimals"].get(str(places)) and (places >= 0 or column.now["distinct"] > _FEW_VALUES):
            cause = Reason.of(CheckCode.HAS_FEW_DECIMALS, column.name, step=10.0**-places)
            rule = f"{number} = 0 OR {number} <> round({number}, {places})"
            yield shape(rule, cause, partial(_between, "decimals", FEWEST_DECIMALS, places))
    if most < MOST_DECIMALS:
        cause = Reason.of(CheckCode.HAS_MANY_DECIMALS, column.name, step=10.0**-most)
        broken = partial(_between, "decimals", most + 1, MOST_DECIMALS)
        yield shape(f"{number} = round({number}, {most})", cause, broken, not column.has_fixed_scale)


def _between(histogram: str, least: int, most: int, stats: Stats) -> int:
    return sum(count for number, count in stats[histogram].items() if least <= int(number) <= most)


def _quantile(histogram: Mapping[str, int], share: float) -> int:
    left = share * sum(histogram.values())
    return next(int(number) for number, count in histogram.items() if (left := left - count) <= 0)
