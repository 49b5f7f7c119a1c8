"""Compiling the selected nodes in order, so that each one's macros see the columns of those before it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import duckdb
from dbt_common.exceptions import DbtBaseException

from lakegate.dbt.contracts import constraint_checks, under_contract
from lakegate.dbt.data_tests import checks_for, model_for, with_distinct_names
from lakegate.dbt.parsing import DATABASE, DbtNode, DbtProject, cause_of, parse_project
from lakegate.dbt.rendering import HOOK_ADVICE, compiled_sql, does_something, require_supported
from lakegate.dbt.seeds import load_seed
from lakegate.dbt.selection import Selection, no_feed_for, select_nodes, table_name_of
from lakegate.dbt.stand_ins import StandIns, Unsupported
from lakegate.engine import cause, syntax
from lakegate.errors import DefinitionError
from lakegate.models.binder import Binder
from lakegate.models.fold import history_columns
from lakegate.pipeline.definitions import layout_of_contract
from lakegate.project import DataTest, Project, feed_table
from lakegate.project.dbt import CompiledModel, CompiledProject, Descriptions
from lakegate.project.fields import check_name
from lakegate.storage import Storage
from lakegate.storage.stores import DiskStore
from lakegate.units import Schema


def compile_project(project: Project, scratch: Path) -> CompiledProject:
    """Return the project's dbt models, or all the problems that were found."""
    settings = project.settings.dbt
    assert settings
    layer = settings.layer or project.settings.layers[-1]
    try:
        parsed = parse_project(project.root, settings.folder(project.root), scratch, layer, settings.vars)
        selection = select_nodes(parsed, settings, project.feeds)
        if all(node.unique_id in selection.feeds or node.is_ephemeral_model for node in selection.nodes):
            raise project.document.error(("dbt", "select"), "no dbt model is selected")
        schemas = _feed_schemas(project, set(selection.feeds.values()), scratch)
    except DefinitionError as error:
        return CompiledProject(problems=(str(error),))
    with parsed.adapter.connection_named("lakegate"):
        return _Compilation(parsed, selection, layer, list(project.feeds)).run(schemas)


def _feed_schemas(project: Project, feeds: set[str], scratch: Path) -> dict[str, Schema]:
    binder = Binder(Storage(DiskStore(scratch), scratch))
    layouts = {feed: layout_of_contract(project, feed, binder) for feed in sorted(feeds)}
    return {
        feed: layout.schema + history_columns(layout) if project.feeds[feed].columns else ()
        for feed, layout in layouts.items()
    }


class _Compilation:
    def __init__(self, project: DbtProject, selection: Selection, layer: str, feeds: list[str]) -> None:
        self._project = project
        self._selection = selection
        self._feeds = feeds
        self._stand_ins = StandIns(project.adapter)
        self._tables = {node.unique_id: f"{layer}.{table_name_of(node)}" for node in selection.nodes}
        self._tables |= {id: feed_table(feed) for id, feed in selection.feeds.items()}
        self._models: dict[str, CompiledModel] = {}
        self._tests: dict[str, list[DataTest]] = {}
        self._problems: list[str] = []
        self._failed: set[str] = set()

    def run(self, feed_schemas: dict[str, Schema]) -> CompiledProject:
        nodes, feeds = self._selection.nodes, self._selection.feeds
        for feed, schema in feed_schemas.items():
            self._stand_ins.define_feed(feed_table(feed), schema)
        for node in nodes:
            _move(node, self._tables[node.unique_id])
        # Seeds first, as loading them needs the files that macros may not read.
        for node in nodes:
            if node.resource_type == "seed" and node.unique_id not in feeds:
                with self._noting_problems(node):
                    table = self._tables[node.unique_id]
                    self._add_model(node, *load_seed(self._project, self._stand_ins, node, table))
        self._stand_ins.guard()
        for node in (*nodes, *self._selection.tests):
            if self._failed.intersection(node.depends_on_nodes):
                self._failed.add(node.unique_id)
            elif node.unique_id not in feeds:
                with self._noting_problems(node):
                    self._compile(node)
        self._require_no_run_hooks()
        return (
            CompiledProject(problems=tuple(dict.fromkeys(self._problems)))
            if self._problems
            else self._result()
        )

    def _compile(self, node: DbtNode) -> None:
        if node.resource_type == "source":
            raise self._project.error(node, no_feed_for(node, self._feeds))
        require_supported(self._project, node)
        if node.resource_type == "seed":
            return
        sql, file = compiled_sql(self._project, node), self._project.file_of(node)
        if node.resource_type == "test":
            own = self._tables.get(getattr(node, "attached_node", None) or "")
            inputs = {name: syntax.tables(model.sql) for name, model in self._models.items()}
            if not self._problems:
                self._tests[model_for(syntax.tables(sql), inputs, own)] += checks_for(node, sql, file)
        elif not node.is_ephemeral_model:
            table = self._tables[node.unique_id]
            schema = self._stand_ins.define_like(table, sql)
            if node.contract.enforced:
                sql = under_contract(node, sql, schema)
                schema = self._stand_ins.define_like(table, sql) if schema else schema
            self._add_model(node, sql, schema)
            self._tests[table] += constraint_checks(node, table, file) if node.contract.enforced else ()

    def _add_model(self, node: DbtNode, sql: str, schema: Schema) -> None:
        table, options = self._tables[node.unique_id], {**node.meta, **node.config.meta}.get("lakegate")
        try:
            check_name(table.partition(".")[2])
        except ValueError as error:
            raise Unsupported(str(error)) from None
        if table in self._models:
            raise Unsupported(f"{table} is already defined by {self._models[table].file}")
        self._tests[table] = []
        self._models[table] = CompiledModel(
            name=table,
            file=self._project.file_of(node),
            sql=sql,
            options=json.dumps(options, ensure_ascii=False, default=str).replace("${", "$${")
            if options
            else "",
            descriptions=_descriptions(node, schema),
        )

    def _require_no_run_hooks(self) -> None:
        project = self._project
        packages = {project.config.project_name, *(node.package_name for node in self._selection.nodes)}
        for node in project.manifest.nodes.values():
            if node.resource_type == "operation" and node.package_name in packages:
                with self._noting_problems(node):
                    if does_something(project, node, node.raw_code):
                        problem = f"`{node.tags[0]}` has a hook, and hooks are not run"
                        raise project.error(node, f"{problem}. {_hook_advice(project, node)}.")

    @contextmanager
    def _noting_problems(self, node: DbtNode) -> Iterator[None]:
        try:
            yield
            return
        except DefinitionError as error:
            self._problems.append(str(error))
        except (Unsupported, DbtBaseException, duckdb.Error, OSError) as error:
            problem = cause(error) if isinstance(error, duckdb.Error) else cause_of(error)
            subject = f"the test {node.name}: " if node.resource_type == "test" else ""
            selector = node.name if node.resource_type == "test" else f"{node.name}+"
            way_out = f"To leave it out, add `exclude: {selector}` under `dbt`."
            self._problems.append(
                str(self._project.error(node, f"{subject}{problem.rstrip('.')}. {way_out}"))
            )
        self._failed.add(node.unique_id)

    def _result(self) -> CompiledProject:
        nodes = self._project.nodes
        return CompiledProject(
            models=tuple(
                model.model_copy(update={"tests": with_distinct_names(self._tests[name])})
                for name, model in self._models.items()
            ),
            feeds={feed: _descriptions(nodes[id], ()) for id, feed in self._selection.feeds.items()},
            # A new release of Lakegate may compile it otherwise.
            paths=tuple(str(path.resolve()) for path in (*self._project.paths(), Path(__file__).parent)),
            variables=tuple(sorted(self._project.variables.asked)),
        )


def _hook_advice(project: DbtProject, hook: DbtNode) -> str:
    is_own = hook.package_name == project.config.project_name
    return HOOK_ADVICE if is_own else f"Add `exclude: package:{hook.package_name}` under `dbt`"


def _move(node: DbtNode, table: str) -> None:
    """Make `ref` and `source` give the lake's table."""
    node.database = DATABASE
    node.schema, _, name = table.partition(".")
    if node.resource_type == "source":
        node.identifier, node.quoting.identifier = name, True
        for settings in (node.meta, node.config.extra):  # dbt-duckdb would read a file instead.
            for key in ("external_location", "plugin"):
                settings.pop(key, None)
    else:
        node.alias = name


def _descriptions(node: DbtNode, schema: Schema) -> Descriptions:
    """dbt lets a description outlive its column."""
    spelled = {name.lower(): name for name, _ in schema}
    columns = {
        spelled.get(name.lower(), name): column.description.strip()
        for name, column in node.columns.items()
        if column.description.strip() and (name.lower() in spelled or not schema)
    }
    return Descriptions(table=node.description.strip() or None, columns=columns)
