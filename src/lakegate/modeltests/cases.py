"""Reading `tests/*.yaml`: each file maps the names of tests to a model, its inputs and its expected rows."""

import csv
import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pydantic import Field

from lakegate.errors import DefinitionError, UsageError, did_you_mean
from lakegate.pipeline.definitions import Definitions
from lakegate.project.document import Document
from lakegate.project.fields import Definition

ErrorAt = Callable[[str], DefinitionError]


class _CaseDefinition(Definition):
    model: str
    given: dict[str, str] = Field(default_factory=dict)
    expect: str


class _TestFile(Definition):
    tests: dict[str, _CaseDefinition] = Field(default_factory=dict)


@dataclass(frozen=True)
class Sheet:
    """A small table as text."""

    columns: tuple[str, ...]
    rows: tuple[tuple[str | None, ...], ...]
    error: ErrorAt


@dataclass(frozen=True)
class Case:
    name: str
    file: str
    model: str
    given: Mapping[str, Sheet]
    expect: Sheet


def load_cases(definitions: Definitions, only: Sequence[str]) -> list[Case]:
    """Return all the tests, or those whose name or model is in `only`."""
    root, cases = definitions.project.root, []
    for path in sorted(path for path in (root / "tests").rglob("*") if path.suffix in (".yaml", ".yml")):
        file = path.relative_to(root).as_posix()
        document = Document(file, _read(path, partial(Document(file, "").error, ())))
        cases += [
            _case(definitions, document, path.parent, name, written)
            for name, written in document.validate(_TestFile).tests.items()
        ]
    known = {name for case in cases for name in (case.name, case.model)}
    for word in only:
        if word not in known:
            raise UsageError(
                f"No test is named `{word}`, and none tests such a model.{did_you_mean(word, known)}"
            )
    return [case for case in cases if not only or {case.name, case.model} & set(only)]


def _case(
    definitions: Definitions, document: Document, folder: Path, name: str, written: _CaseDefinition
) -> Case:
    def error_at(*below: str) -> ErrorAt:
        return partial(document.error, ("tests", name, *below))

    graph = definitions.graph
    model = graph.tables.get(written.model.lower(), "")
    if model not in graph.nodes:
        raise error_at("model")(
            f"there is no model {written.model}.{did_you_mean(written.model, graph.nodes)}"
        )
    upstream, given = graph.upstream([model]) - {model}, {}
    for table, text in written.given.items():
        if graph.tables.get(table.lower()) not in upstream:
            raise error_at("given", table)(
                f"{model} is not built from {table}.{did_you_mean(table, upstream)}"
            )
        given[graph.tables[table.lower()]] = _sheet(text, folder, error_at("given", table))
    return Case(name, document.file, model, given, _sheet(written.expect, folder, error_at("expect")))


def _sheet(text: str, folder: Path, error: ErrorAt) -> Sheet:
    """Read CSV text, or the CSV file that it names. Spaces may line columns up; an empty cell is NULL."""
    if "\n" not in text and text.lower().endswith(".csv"):
        text = _read(folder / text, error)
    try:
        lines = [
            [cell.strip() for cell in line] for line in csv.reader(io.StringIO(text), skipinitialspace=True)
        ]
    except csv.Error as problem:
        raise error(f"this is not CSV: {problem}") from None
    header, *rows = [line for line in lines if line] or [[""]]
    if not all(header) or len({name.lower() for name in header}) < len(header):
        raise error("the first line must name each column once")
    for number, row in enumerate(rows, 1):
        if len(row) != len(header):
            raise error(f"row {number} has {len(row)} cells, but the header has {len(header)}")
    return Sheet(tuple(header), tuple(tuple(cell or None for cell in row) for row in rows), error)


def _read(path: Path, error: ErrorAt) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as problem:
        raise error(f"{path.name} cannot be read: {problem.strerror}") from None
    except UnicodeDecodeError:
        raise error(f"{path.name} is not UTF-8; save it as UTF-8") from None
