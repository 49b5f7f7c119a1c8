"""Settings for a dbt project, and what compiling it gives."""

from pathlib import Path
from typing import Any

from pydantic import Field

from lakegate.project.checks import DataTest
from lakegate.project.fields import Definition, Name, Names

DBT_PROJECT_FILE = "dbt_project.yml"


class DbtSettings(Definition):
    project: str
    """The folder that holds `dbt_project.yml`."""
    layer: Name | None = None
    """The layer of its models. By default, the last."""
    select: Names = ()
    """As for `dbt build --select`. What the selected models read is taken too."""
    exclude: Names = ()
    """As for `dbt build --exclude`."""
    vars: dict[str, Any] = Field(default_factory=dict)

    def folder(self, root: Path) -> Path:
        return (root / Path(self.project).expanduser()).resolve()


class Descriptions(Definition):
    table: str | None = None
    columns: dict[str, str] = Field(default_factory=dict)


class CompiledModel(Definition):
    """A model, or a seed as a query."""

    name: str
    file: str
    sql: str
    options: str = ""
    """Its `meta.lakegate`, as YAML."""
    descriptions: Descriptions = Field(default_factory=Descriptions)
    tests: tuple[DataTest, ...] = ()


class CompiledProject(Definition):
    models: tuple[CompiledModel, ...] = ()
    feeds: dict[str, Descriptions] = Field(default_factory=dict)
    """Those of the sources and seeds that are feeds."""
    problems: tuple[str, ...] = ()
    """If there are any, nothing else is set."""
    paths: tuple[str, ...] = ()
    """The files and folders that it was compiled from."""
    variables: tuple[str, ...] = ()
    """The environment variables that it asked for."""
