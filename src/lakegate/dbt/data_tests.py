"""dbt's data tests as checks, and the model that each is reported on."""

from collections.abc import Collection, Iterable, Mapping

from lakegate.dbt.parsing import DbtNode
from lakegate.project import DataTest

_LONGEST_NAME = 200


def checks_for(test: DbtNode, sql: str, file: str) -> list[DataTest]:
    """Return a test's check. One with a lower threshold for warnings has two."""
    config, name = test.config, test.name[:_LONGEST_NAME]
    shared = DataTest(
        name=name,
        description=test.description or None,
        query=sql,
        file=file,
        fail_calc=config.fail_calc,
        limit=config.limit,
    )
    warning = shared.model_copy(update={"on_fail": "warn", "fails_if": config.warn_if})
    if config.severity.lower() == "warn":
        return [warning]
    error = shared.model_copy(update={"fails_if": config.error_if})
    if config.warn_if == config.error_if:
        return [error]
    return [error, warning.model_copy(update={"name": f"{name} (warning)"})]


def model_for(read: Collection[str], inputs: Mapping[str, Collection[str]], own: str | None) -> str:
    """Return a test's own model, else the last that it reads, else the first built on what it reads.

    `inputs` has the tables that each model reads, with the models in the order of building.
    """
    if own and own in inputs:
        return own
    candidates = [
        *(model for model in reversed(list(inputs)) if model.lower() in read),
        *(model for model, tables in inputs.items() if any(table in read for table in tables)),
        *inputs,
    ]
    return candidates[0]


def with_distinct_names(tests: Iterable[DataTest]) -> tuple[DataTest, ...]:
    named: dict[str, DataTest] = {}
    for number, test in enumerate(tests, 1):
        name = f"{test.name} ({number})" if test.name in named else test.name
        named[name] = test.model_copy(update={"name": name})
    return tuple(named.values())
