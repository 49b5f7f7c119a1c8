"""A contract's quality rules as checks."""

import re
from typing import Any

from lakegate.engine import ident, idents, literal, syntax
from lakegate.odcs.column_types import Options
from lakegate.odcs.columns import pattern_caveat
from lakegate.odcs.constants import TypedColumn, is_number
from lakegate.odcs.contract import OURS, Entity, Rule
from lakegate.odcs.patterns import whole_value

_Limit = tuple[str, ...]
"""Comparisons such as `< 5`, of which a measure must meet one."""

_SIGNS = {
    "mustBe": "=",
    "mustNotBe": "<>",
    "mustBeGreaterThan": ">",
    "mustBeGreaterOrEqualTo": ">=",
    "mustBeLessThan": "<",
    "mustBeLessOrEqualTo": "<=",
}
_NONE_ALLOWED: list[_Limit] = [("= 0",)]
_FORMER_METRICS = {
    "nullCheck": "nullValues",
    "nullCount": "nullValues",
    "duplicateCount": "duplicateValues",
    "validValues": "invalidValues",
}


def describe(rule: Rule) -> str:
    kind = f"{rule.engine} rule" if rule.engine else f"{rule.metric or rule.rule or rule.type} rule"
    words = rule.name or rule.description
    return f"the {kind} `{' '.join(words.split())}`" if words else f"the {kind}"


def caveat(rule: Rule) -> str | None:
    """Return where the rule, if it is enforced, falls short of the contract."""
    pattern = _argument(rule, "pattern")
    return pattern_caveat(str(pattern)) if pattern and _metric(rule) == "invalidValues" else None


def column_options(rule: Rule, column: TypedColumn) -> Options | None:
    """Return column options for a rule that allows no bad value, so that only bad records are turned away."""
    if rule.type != "library" or _warns(rule) or _limits(rule) not in (_NONE_ALLOWED, [("<= 0",)], []):
        return None
    if _metric(rule) == "nullValues":
        return {"required": True}
    return _valid(rule, column) if _metric(rule) == "invalidValues" else None


def as_check(rule: Rule, entity: Entity, column: TypedColumn | None) -> Options | None:
    if rule.type == "custom":
        return rule.implementation if rule.engine == OURS and isinstance(rule.implementation, dict) else None
    limits = _limits(rule)
    if limits == [] and rule.rule and rule.rule != "rowCount":
        limits = _NONE_ALLOWED
    if not limits:
        return None
    if rule.type == "sql" and rule.query:
        query = _own_query(rule.query, entity, column.name if column else None)
        passes = _meets("measured", limits)
        check = {"query": f"FROM ({query}) AS result(measured) WHERE ({passes}) IS NOT TRUE"}
    elif rule.type == "library" and (measure := _in_unit(_measure(rule, entity, column), rule.unit)):
        check = {"expect": _meets(measure, limits)}
    else:
        return None
    words = [column.name if column else "", _metric(rule) or rule.type, *map(" or ".join, limits)]
    extras = {"description": rule.description, "on_fail": "warn" if _warns(rule) else None}
    name = rule.name or " ".join(words).lstrip()
    return {"name": name} | check | {key: value for key, value in extras.items() if value}


def _metric(rule: Rule) -> str | None:
    name = rule.metric or rule.rule
    return _FORMER_METRICS.get(name or "", name)


def _warns(rule: Rule) -> bool:
    return rule.severity.lower() in ("info", "warn", "warning")


def _limits(rule: Rule) -> list[_Limit] | None:
    """Return the limits that the measure must all meet, or None if one is unknown or not with numbers."""
    limits: list[_Limit] = []
    for key, value in rule.others.items():
        is_span = isinstance(value, list) and len(value) == 2 and all(map(is_number, value))
        if key in _SIGNS and is_number(value):
            limits.append((f"{_SIGNS[key]} {value}",))
        elif key == "mustBeBetween" and is_span:  # The standard leaves out both ends.
            limits += [(f"> {value[0]}",), (f"< {value[1]}",)]
        elif key == "mustNotBeBetween" and is_span:
            limits.append((f"<= {value[0]}", f">= {value[1]}"))
        elif key.startswith("must"):
            return None
    return limits


def _meets(measure: str, limits: list[_Limit]) -> str:
    tests = (" OR ".join(f"{measure} {comparison}" for comparison in limit) for limit in limits)
    return " AND ".join(
        f"({test})" if len(limit) > 1 else test for test, limit in zip(tests, limits, strict=True)
    )


def _in_unit(measure: str | None, unit: str) -> str | None:
    if measure and re.fullmatch(r"(?i)percent(age)?|pct|%", unit):
        return f"100 * ({measure}) / greatest(count(*), 1)"
    return measure if re.fullmatch(r"(?i)(row|record|value|count)s?", unit) else None


def _argument(rule: Rule, name: str) -> Any:
    return rule.arguments.get(name, rule.others.get(name))


def _listed(value: Any) -> list[str]:
    """Return a list's values as text, without its nulls, since NULL is judged apart from them."""
    items = value if isinstance(value, list) else [value]
    return [str(item) for item in items if item is not None]


def _valid(rule: Rule, column: TypedColumn) -> Options | None:
    """Return the `values` and `pattern` that the rule allows, or None if it has neither or is unclear."""
    options: Options = {}
    if listed := _listed(_argument(rule, "validValues")):
        options["values"] = column.possible(listed)
    if pattern := _argument(rule, "pattern"):
        options["pattern"] = whole_value(str(pattern))
    return options if options and all(options.values()) else None


def _measure(rule: Rule, entity: Entity, column: TypedColumn | None) -> str | None:
    metric = _metric(rule)
    if metric == "rowCount":
        return "count(*)"
    if metric == "duplicateValues" and column is None:
        named = _listed(rule.arguments.get("properties"))
        names = [
            next((field.column for field in entity.properties if field.answers_to(name)), name)
            for name in named
        ]
        columns = names or [field.column for field in entity.properties]
        return f"count(*) - count(DISTINCT row({idents(columns)}))"
    if column is None:
        return None
    if metric == "duplicateValues":
        return f"count({column.sql}) - count(DISTINCT {column.sql})"
    if metric in ("nullValues", "missingValues"):
        missing = column.possible(_listed(_argument(rule, "missingValues")))
        is_missing = f"{column.sql} IS NULL" + (f" OR {_among(column, missing)}" if missing else "")
        return None if missing is None else f"count(*) FILTER ({is_missing})"
    valid = _valid(rule, column) if metric == "invalidValues" else None
    # A check sees typed values, and a float or a time is no longer spelled as it was sent.
    if not valid or ("pattern" in valid and column.kind not in ("text", "int")):
        return None
    tests = [_among(column, valid["values"])] if "values" in valid else []
    if "pattern" in valid:
        tests.append(f"regexp_full_match({column.sql}::VARCHAR, {literal(valid['pattern'])})")
    return f"count(*) FILTER (NOT ({' AND '.join(tests)}))"


def _among(column: TypedColumn, values: list[str]) -> str:
    return f"{column.sql} IN ({', '.join(map(column.constant, values))})"


def _own_query(query: str, entity: Entity, column: str | None) -> str:
    """Return the rule's SQL, in which the table's names stand for the batch."""
    query = re.sub(r"\$?\{(object|table|model)\}", "this", query)
    query = re.sub(r"\$?\{(property|column|field)\}", lambda _: ident(column or ""), query)
    names = {name.lower(): name for name in (entity.name, entity.physical_name) if name}
    aliases = ", ".join(f"{ident(name)} AS (FROM this)" for name in names.values())
    return f"WITH {aliases} FROM ({syntax.bare(query)})"
