"""A model's enforced contract: its columns are compared, and its constraints become checks."""

from collections.abc import Iterator, Mapping

from lakegate.dbt.parsing import DbtNode
from lakegate.dbt.relations import Relation, Target, Unsupported, in_the_lake
from lakegate.engine import ident, idents, syntax, table_name
from lakegate.engine.types import storable_type
from lakegate.project import DataTest
from lakegate.units import Schema

_WHOLE_NUMBERS = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", storable_type("HUGEINT"))


def under_contract(model: DbtNode, sql: str, schema: Schema) -> str:
    """Return the model's SQL with the contract's order of columns and size of integers."""
    promised = {column.name.lower(): column for column in model.columns.values()}
    types = {name.lower(): storable_type(sql_type) for name, sql_type in schema}
    for name in sorted(promised.keys() ^ types.keys()) if schema else ():
        lacking = "its contract" if name in types else "the result"
        raise Unsupported(f"the contract is broken: {lacking} has no column `{name}`")
    columns = []
    for name, column in promised.items():
        if not syntax.parse_type(column.data_type or "?"):
            raise Unsupported(f"the contract gives `{name}` no `data_type` that DuckDB has")
        wanted = storable_type(column.data_type)
        actual = types.get(name, wanted)
        if actual != wanted and not (actual in _WHOLE_NUMBERS and wanted in _WHOLE_NUMBERS):
            raise Unsupported(f"the contract is broken: `{name}` is {actual}, not {wanted}")
        columns.append(f"{ident(column.name)}::{syntax.parse_type(column.data_type)} AS {ident(column.name)}")
    return f"SELECT {', '.join(columns)} FROM (\n{syntax.bare(sql)}\n)"


def constraint_checks(
    model: DbtNode, table: str, file: str, targets: Mapping[Relation, Target]
) -> Iterator[DataTest]:
    constraints = [
        *(
            (constraint, [name])
            for name, column in model.columns.items()
            for constraint in column.constraints
        ),
        *((constraint, constraint.columns) for constraint in model.constraints),
    ]
    for constraint, columns in constraints:
        kind = constraint.type.value
        name = constraint.name or "_".join([kind, model.name, *columns])
        yield DataTest(
            name=name,
            query=in_the_lake(_violations(kind, constraint, columns, table_name(table)), targets),
            file=file,
        )


def _violations(kind: str, constraint: DbtNode, columns: list[str], table: str) -> str:
    names = idents(columns)
    has_null = " OR ".join(f"{ident(column)} IS NULL" for column in columns)
    if kind == "not_null":
        return f"FROM {table} WHERE {has_null}"
    if kind == "unique":
        return (
            f"SELECT {names}, count(*) FROM {table} WHERE NOT ({has_null}) GROUP BY ALL HAVING count(*) > 1"
        )
    if kind == "primary_key":
        return f"SELECT {names}, count(*) FROM {table} GROUP BY ALL HAVING count(*) > 1 OR {has_null}"
    if kind == "check" and constraint.expression:
        return f"FROM {table} WHERE NOT ({constraint.expression})"
    if kind == "foreign_key" and constraint.to and constraint.to_columns:
        known = f"SELECT {idents(constraint.to_columns)} FROM {constraint.to}"
        return f"SELECT {names} FROM {table} WHERE NOT ({has_null}) EXCEPT {known}"
    raise Unsupported(f"its `{kind}` constraint cannot be checked. Write it as a data test")
