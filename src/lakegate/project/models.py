"""Model files: a header of options, then SQL or Python."""

import ast
import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, NonNegativeInt, model_validator

from lakegate.errors import DefinitionError
from lakegate.project.checks import Check, DataTest, with_names
from lakegate.project.dbt import CompiledModel
from lakegate.project.document import Document
from lakegate.project.fields import Definition, Labels, Misplaced, Names

_SQL_HEADER = re.compile(r"/\*\s*lakegate\b(.*?)\*/", re.DOTALL)
_STRAY_HEADER = re.compile(
    r'''(?:/\*|--|#|""")\s*(?i:lakegate):?[ \t]*(?=[\r\n{]).*?\b(checks|partition_by|renamed_from)"?:(?!:)''',
    re.DOTALL,
)


class ModelColumn(Definition):
    description: str | None = None


def _described(value: object) -> object:
    return {"description": value} if isinstance(value, str) else value or {}


class ModelOptions(Definition):
    renamed_from: str | None = None
    """Its former name, with its layer if that was another, so that it keeps its history."""
    description: str | None = None
    publisher: str | None = None
    """Whom to contact about this model."""
    labels: Labels = Field(default_factory=dict)
    columns: dict[
        str, Annotated[ModelColumn, BeforeValidator(_described, json_schema_input_type=str | ModelColumn)]
    ] = Field(default_factory=dict)
    """What its columns mean."""
    partition_by: str | None = None
    lookback: NonNegativeInt = 0
    """How many earlier partitions of its inputs each partition reads."""
    inputs: Names = ()
    """For a Python model: the tables passed to its function, in order."""
    engine: Literal["duckdb", "spark"] = "duckdb"
    checks: tuple[Check, ...] = ()

    @model_validator(mode="after")
    def _options_agree(self) -> Self:
        if self.lookback and not self.partition_by:
            raise Misplaced(("lookback",), "`lookback` needs `partition_by`")
        for index, check in enumerate(with_names(self.checks)):
            if check.on_fail == "quarantine":
                raise Misplaced(("checks", index, "on_fail"), "only a feed can quarantine; use hold or warn")
        return self


@dataclass(frozen=True)
class Model:
    name: str
    """`layer.model`"""
    language: Literal["sql", "python"]
    source: str
    options: ModelOptions
    header: Document = field(compare=False)
    tests: tuple[DataTest, ...] = ()
    is_compiled: bool = False
    """Its source is what dbt made of its file, so the lines differ."""

    @property
    def layer(self) -> str:
        return self.name.partition(".")[0]

    @property
    def file(self) -> str:
        return self.header.file

    @property
    def former_name(self) -> str | None:
        former = self.options.renamed_from
        return former and (former if "." in former else f"{self.layer}.{former}")

    @cached_property
    def named_checks(self) -> tuple[Check, ...]:
        return with_names(self.options.checks)

    def error(self, problem: str, line: int = 1) -> DefinitionError:
        if self.is_compiled and line > 1:
            text = self.source.split("\n")[line - 1 : line]
            problem, line = f"{problem} (as compiled: `{''.join(text).strip()[:100]}`)", 1
        return DefinitionError(f"{self.file}:{line}: {problem}")


def parse_model(name: str, file: str, source: str) -> Model:
    is_python = file.lower().endswith(".py")
    header = _python_header(file, source) if is_python else _sql_header(file, source)
    options = header.validate(ModelOptions)
    if options.inputs and not is_python:
        raise header.error(("inputs",), "`inputs` is for Python models; a SQL model's are read from its SQL")
    if options.engine != "duckdb" and is_python:
        raise header.error(("engine",), "`engine` is for SQL models")
    return Model(name, "python" if is_python else "sql", source, options, header)


def dbt_model(compiled: CompiledModel) -> Model:
    header = Document(compiled.file, compiled.options)
    options, described = header.validate(ModelOptions), compiled.descriptions
    if options.non_default_settings("engine", "inputs"):
        raise header.error((), "`meta.lakegate` takes no `engine` or `inputs`: dbt's models run on DuckDB")
    columns = {name: ModelColumn(description=text) for name, text in described.columns.items()}
    descriptions = {
        "description": options.description or described.table,
        "columns": columns | options.columns,
    }
    options = options.model_copy(update=descriptions)
    return Model(compiled.name, "sql", compiled.sql, options, header, compiled.tests, is_compiled=True)


def _sql_header(file: str, source: str) -> Document:
    match = _SQL_HEADER.search(source)
    if not match:
        return _no_header(file, source, "a comment that starts with `/* lakegate`")
    return Document(file, match[1], source.count("\n", 0, match.start(1)) + 1)


def _python_header(file: str, source: str) -> Document:
    try:
        module = ast.parse(source)
    except (SyntaxError, ValueError) as error:
        raise DefinitionError(f"{file}:{getattr(error, 'lineno', None) or 1}: {error.args[0]}") from None
    if not any(isinstance(node, ast.FunctionDef) and node.name == "model" for node in module.body):
        raise DefinitionError(f"{file}:1: a Python model needs a function named `model`")
    match = re.match(r"(\s*)lakegate\b(.*)", ast.get_docstring(module, clean=False) or "", re.DOTALL)
    if not match:
        return _no_header(file, source, "a docstring, at the top, that starts with `lakegate`")
    return Document(file, match[2], module.body[0].lineno + match[1].count("\n"))


def _no_header(file: str, source: str, place: str) -> Document:
    """Refuse options that are written where they would be ignored, and their checks with them."""
    if stray := _STRAY_HEADER.search(source):
        line = source.count("\n", 0, stray.start()) + 1
        raise DefinitionError(
            f"{file}:{line}: `{stray[1]}` would be ignored here; a model's options go in {place}"
        )
    return Document(file, "")
