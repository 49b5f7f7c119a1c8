"""Unit tests for models: small tables in, an expected table out. The lake is only asked for its columns."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from lakegate.engine import Engine, Session
from lakegate.engine.compare import Difference
from lakegate.models.tasks import ModelError
from lakegate.modeltests.build import Builder
from lakegate.modeltests.cases import Case, load_cases
from lakegate.modeltests.expected import compare_with_expected
from lakegate.pipeline.context import Context
from lakegate.pipeline.definitions import Definitions


@dataclass(frozen=True)
class Outcome:
    name: str
    file: str
    model: str
    passed: bool = False
    error: str | None = None
    """Why the model could not be built or compared."""
    difference: Difference | None = None


@dataclass(frozen=True)
class Tested:
    passed: int
    failed: int
    tests: tuple[Outcome, ...]


def run_tests(context: Context, only: Sequence[str] = ()) -> Tested:
    with context.catalog.read() as state:
        definitions, storage = context.definitions(state), state.storage
    cases = load_cases(definitions, only)
    with (
        TemporaryDirectory(prefix="lakegate-") as folder,
        closing(Engine(storage.in_scratch(Path(folder)))) as engine,
        engine.session() as session,
    ):
        outcomes = tuple(_run(definitions, engine, session, case) for case in cases)
    passed = sum(outcome.passed for outcome in outcomes)
    return Tested(passed, len(outcomes) - passed, outcomes)


def _run(definitions: Definitions, engine: Engine, session: Session, case: Case) -> Outcome:
    outcome = Outcome(case.name, case.file, case.model)
    try:
        built = Builder(definitions, engine, session, case.given).table(case.model)
        difference = compare_with_expected(session, built, case.expect)
    except ModelError as error:
        return replace(outcome, error=str(error))
    return replace(outcome, passed=difference is None, difference=difference)
