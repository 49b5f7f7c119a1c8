"""Having dbt parse a project, with a profile of ours. Nothing is written to the project or sent anywhere."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dbt.adapters.factory import get_adapter_by_type
from dbt.cli.main import cli, dbtRunner
from dbt_common.context import InvocationContext

from lakegate.errors import DefinitionError
from lakegate.project.dbt import DBT_PROJECT_FILE

DATABASE = "lakegate_dbt"
DbtNode = Any

_TOP_FILES = (
    DBT_PROJECT_FILE,
    "packages.yml",
    "dependencies.yml",
    "package-lock.yml",
    "selectors.yml",
    ".dbtignore",
)
_FLAGS = "--no-send-anonymous-usage-stats --no-partial-parse --no-write-json --no-version-check"


class Variables(dict[str, str]):
    """The environment, which notes each name that is looked up."""

    def __init__(self, values: Mapping[str, str]) -> None:
        super().__init__(values)
        self.asked: set[str] = set()

    def __contains__(self, name: object) -> bool:
        self.asked.add(str(name))
        return super().__contains__(name)


@dataclass
class DbtProject:
    root: Path
    """Lakegate's folder, which messages name files from."""
    folder: Path
    arguments: list[str]
    variables: Variables
    manifest: Any = None

    @property
    def adapter(self) -> Any:
        return get_adapter_by_type("duckdb")  # type: ignore[no-untyped-call]

    @property
    def config(self) -> Any:
        return self.adapter.config

    @property
    def nodes(self) -> dict[str, DbtNode]:
        return {**self.manifest.nodes, **self.manifest.sources, **self.manifest.functions}

    def listed(self, selector: str = "") -> set[str]:
        """Return the ids of the nodes that dbt selects. With no selector, those that it would build."""
        name = selector.removeprefix("selector:")
        selecting = [f"--selector={name}" if name != selector else f"--select={selector}"] if selector else []
        lines = self.invoke("ls", "--output", "json", "--indirect-selection", "empty", *selecting)
        return {json.loads(line)["unique_id"] for line in lines}

    def invoke(self, *command: str) -> Any:
        outcome = dbtRunner(self.manifest).invoke([*command, *self.arguments])
        if outcome.exception:
            cause = cause_of(outcome.exception)
            named = (self.folder / name for name in re.findall(r"[\w./\\-]+\.(?:sql|ya?ml|py|csv|md)", cause))
            file = next(filter(Path.is_file, named), self.folder / DBT_PROJECT_FILE)
            raise DefinitionError(f"{self.shown(file)}:1: dbt cannot read the project: {cause}")
        return outcome.result

    def file_of(self, node: DbtNode) -> str:
        package = self.config.load_dependencies()[node.package_name]
        return self.shown(Path(self.folder, package.project_root, node.original_file_path))

    def shown(self, file: Path) -> str:
        is_near = file.drive == self.root.drive
        return Path(os.path.relpath(file, self.root.resolve()) if is_near else file).as_posix()

    def error(self, node: DbtNode, problem: str) -> DefinitionError:
        return DefinitionError(f"{self.file_of(node)}:1: {problem}")

    def paths(self) -> Iterator[Path]:
        """Yield the files and folders that dbt reads, of the project, its packages and dbt's own."""
        for package in self.config.load_dependencies().values():
            for name in sorted({*_TOP_FILES, *package.all_source_paths, *package.docs_paths}):
                yield Path(self.folder, package.project_root, name)


def parse_project(root: Path, folder: Path, scratch: Path, vars: Mapping[str, object]) -> DbtProject:
    """Raises DefinitionError. It changes this process's environment and dbt's globals."""
    for command in (cli, *cli.commands.values()):  # DBT_TARGET, DBT_EMPTY and the like are for other runs.
        for option in command.params:
            for name in [option.envvar] if isinstance(option.envvar, str) else option.envvar or ():
                os.environ.pop(name, None)
    os.environ["DO_NOT_TRACK"] = "1"
    variables = Variables(InvocationContext(os.environ).env)
    # dbt lists only the variables that parsing used.
    InvocationContext.env = property(lambda _: variables)  # type: ignore[method-assign, assignment]
    target = {
        "type": "duckdb",
        "path": str(scratch / f"{DATABASE}.duckdb"),
        "disable_transactions": True,
        "config_options": {"autoinstall_known_extensions": False, "autoload_known_extensions": False},
    }
    # Projects often take only a sample of the rows unless their target has this name.
    profiles = {"lakegate": {"target": "prod", "outputs": {"prod": target}}}
    (scratch / "profiles.yml").write_text(json.dumps(profiles, ensure_ascii=False), encoding="utf-8")
    options = {
        "--project-dir": folder,
        "--profiles-dir": scratch,
        "--profile": "lakegate",
        "--target-path": scratch / "target",
        "--log-path": scratch / "logs",
        "--log-level": "none",
        "--log-level-file": "none",
        "--vars": json.dumps({"lakegate": True, **vars}, ensure_ascii=False),
    }
    arguments = [*_FLAGS.split(), *(f"{name}={value}" for name, value in options.items())]
    project = DbtProject(root, folder, arguments, variables)
    project.manifest = project.invoke("parse")
    return project


def cause_of(error: BaseException) -> str:
    """Return dbt's message on one line, without its stack of macros."""
    lines = (line.strip() for line in str(error).splitlines())
    return " ".join(line for line in lines if line and not line.startswith(">"))[:600]
