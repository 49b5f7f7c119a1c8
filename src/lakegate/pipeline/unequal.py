"""Counting the rows in which two builds of a table disagree, allowing for the rounding of floats."""

import re

from lakegate.engine import Session, ident
from lakegate.units import Table

# Parallel sums add in any order, so their last digits vary from build to build.
_TOLERANCE = {"DOUBLE": 1e-9, "FLOAT": 1e-5}

Unequal = dict[str | None, int]
"""For each partition that differs, in how many rows."""


def unequal_rows(session: Session, one: Table, other: Table) -> Unequal:
    """Both are read as `one`'s columns."""
    schema, column = one.shape.schema, one.shape.partition_by
    if not schema:
        return {}
    partition = f"{ident(column)}::VARCHAR" if column else "NULL::VARCHAR"
    columns = ", ".join(f"{_coarse(name, kind)} AS c{n}" for n, (name, kind) in enumerate(schema))
    left, right = (
        f"SELECT {partition} AS part, {columns} FROM ({session.scan(side)})"
        for side in (one, Table(other.name, one.shape, other.units))
    )
    floats = {f"c{n}": _TOLERANCE[kind] for n, (_, kind) in enumerate(schema) if kind in _TOLERANCE}
    exact = ["part", *(f"c{n}" for n in range(len(schema)) if f"c{n}" not in floats)]
    # Rows that are left once exact matches cancel out are paired off in order of their floats.
    order = ", ".join([*(f"try_cast({name} AS FLOAT)" for name in floats), *floats, "part"])
    numbered = f"SELECT *, row_number() OVER (PARTITION BY {', '.join(exact)} ORDER BY {order}) AS n"
    session.rows(f"""
        CREATE OR REPLACE TABLE _lg_one AS {numbered} FROM ({left} EXCEPT ALL {right});
        CREATE OR REPLACE TABLE _lg_other AS {numbered} FROM ({right} EXCEPT ALL {left})""")
    alike = [f"a.{name} IS NOT DISTINCT FROM b.{name}" for name in ("n", *exact)]
    alike += [_is_close(f"a.{name}", f"b.{name}", tolerance) for name, tolerance in floats.items()]
    unmatched = (
        f"SELECT part, count(*) AS n FROM {a} a ANTI JOIN {b} b ON {' AND '.join(alike)} GROUP BY part"
        for a, b in (("_lg_one", "_lg_other"), ("_lg_other", "_lg_one"))
    )
    return dict(
        session.rows(f"SELECT part, max(n) FROM ({' UNION ALL '.join(unmatched)}) GROUP BY 1 ORDER BY 1")
    )


def _coarse(name: str, kind: str) -> str:
    """Floats inside a list or struct are compared in single precision."""
    single = re.sub(r'\bDOUBLE\b(?!")', "FLOAT", kind)
    return ident(name) if kind in (single, "DOUBLE") else f"try_cast({ident(name)} AS {single})"


def _is_close(a: str, b: str, tolerance: float) -> str:
    near = f"abs({a}::DOUBLE - {b}) <= {tolerance} * greatest(abs({a}), abs({b}), 1)"
    return f"({a} IS NOT DISTINCT FROM {b} OR (isfinite({a}) AND isfinite({b}) AND {near}))"
