"""A contract's quality rules as checks."""

import re
from typing import Any

from lakegate.engine import ident, idents, literal, syntax
from lakegate.odcs.columns import Options, is_number, whole_value
from lakegate.odcs.contract import OURS, Entity, Rule

_COMPARISONS = {
    "mustBe": "=",
    "mustNotBe": "<>",
    "mustBeGreaterThan": ">",
    "mustBeGreaterOrEqualTo": ">=",
    "mustBeLessThan": "<",
    "mustBeLessOrEqualTo": "<=",
    "mustBeBetween": "BETWEEN",
    "mustNotBeBetween": "NOT BETWEEN",
}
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


def column_options(rule: Rule) -> Options | None:
    """Return column options for a rule that allows no bad value, so that only bad records are turned away."""
    if rule.type != "library" or _warns(rule) or _limits(rule) not in (["= 0"], ["<= 0"], []):
        return None
    if _metric(rule) == "nullValues":
        return {"required": True}
    values, pattern = _valid(rule)
    if _metric(rule) == "invalidValues" and (values or pattern):
        return {key: setting for key, setting in (("values", values), ("pattern", pattern)) if setting}
    return None


def as_check(rule: Rule, entity: Entity, column: str | None) -> Options | None:
    if rule.type == "custom":
        return rule.implementation if rule.engine == OURS and isinstance(rule.implementation, dict) else None
    limits = _limits(rule) or (["= 0"] if rule.rule and rule.rule != "rowCount" else [])
    if not limits or None in limits:
        return None
    if rule.type == "sql" and rule.query:
        passes = " AND ".join(f"measured {limit}" for limit in limits)
        query = _own_query(rule.query, entity, column)
        check = {"query": f"FROM ({query}) AS result(measured) WHERE ({passes}) IS NOT TRUE"}
    elif rule.type == "library" and (measure := _measure(rule, entity, column)):
        if rule.unit in ("percent", "%"):
            measure = f"100 * ({measure}) / greatest(count(*), 1)"
        check = {"expect": " AND ".join(f"{measure} {limit}" for limit in limits)}
    else:
        return None
    name = rule.name or " ".join(filter(None, [column, _metric(rule) or rule.type, *limits]))
    extras = {"description": rule.description, "on_fail": "warn" if _warns(rule) else None}
    return {"name": name} | check | {key: value for key, value in extras.items() if value}


def _metric(rule: Rule) -> str | None:
    name = rule.metric or rule.rule
    return _FORMER_METRICS.get(name or "", name)


def _warns(rule: Rule) -> bool:
    return rule.severity.lower() in ("info", "warn", "warning")


def _limits(rule: Rule) -> list[str | None]:
    """Return each comparison as SQL, or None for one that is not with numbers."""
    limits: list[str | None] = []
    for key, value in rule.others.items():
        if sign := _COMPARISONS.get(key):
            sides = value if isinstance(value, list) else [value]
            fits = len(sides) == (2 if "BETWEEN" in sign else 1) and all(map(is_number, sides))
            limits.append(f"{sign} {' AND '.join(sides)}" if fits else None)
    return limits


def _listed(value: Any) -> list[str]:
    """Return a list's values as text, without its nulls, since NULL is judged apart from them."""
    return [str(value) for value in value if value not in ("null", "~")] if isinstance(value, list) else []


def _valid(rule: Rule) -> tuple[list[str], str | None]:
    given = rule.others | rule.arguments
    pattern = given.get("pattern")
    return _listed(given.get("validValues")), whole_value(str(pattern)) if pattern else None


def _measure(rule: Rule, entity: Entity, column: str | None) -> str | None:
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
    quoted = ident(column)
    if metric == "duplicateValues":
        return f"count({quoted}) - count(DISTINCT {quoted})"
    if metric in ("nullValues", "missingValues"):
        missing = _listed(rule.arguments.get("missingValues"))
        return f"count(*) FILTER ({quoted} IS NULL{f' OR {_among(quoted, missing)}' if missing else ''})"
    values, pattern = _valid(rule)
    tests = [_among(quoted, values)] if values else []
    tests += [f"regexp_full_match({quoted}::VARCHAR, {literal(pattern)})"] if pattern else []
    return f"count(*) FILTER (NOT ({' AND '.join(tests)}))" if metric == "invalidValues" and tests else None


def _among(column: str, values: list[str]) -> str:
    return f"{column}::VARCHAR IN ({', '.join(map(literal, values))})"


def _own_query(query: str, entity: Entity, column: str | None) -> str:
    """Return the rule's SQL, in which the table's names stand for the batch."""
    query = re.sub(r"\$?\{(object|table|model)\}", "this", query)
    query = re.sub(r"\$?\{(property|column|field)\}", lambda _: ident(column or ""), query)
    names = {name.lower(): name for name in (entity.name, entity.physical_name) if name}
    aliases = ", ".join(f"{ident(name)} AS (FROM this)" for name in names.values())
    return f"WITH {aliases} FROM ({syntax.bare(query)})"
