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
from lakegate.dbt.relations import Target, Unsupported, in_the_lake
from lakegate.dbt.rendering import HOOK_ADVICE, compiled_sql, does_something, require_supported
from lakegate.dbt.seeds import load_seed
from lakegate.dbt.selection import (
    NoMatch,
    Selection,
    feed_named_like,
    no_feed_for,
    select_nodes,
    table_name_of,
)
from lakegate.dbt.stand_ins import StandIns
from lakegate.engine import QueryError, Session, cause, syntax, typed_nulls
from lakegate.engine.types import storable_type
from lakegate.errors import DefinitionError
from lakegate.models.binder import Binder
from lakegate.models.fold import history_columns
from lakegate.pipeline.binding import layout_of_contract
from lakegate.project import DataTest, Project, feed_table
from lakegate.project.dbt import CompiledModel, CompiledProject, Descriptions
from lakegate.project.document import escape_variables
from lakegate.project.fields import require_table_name
from lakegate.storage import Storage
from lakegate.storage.stores import DiskStore
from lakegate.units import Schema


def compile_project(project: Project, scratch: Path) -> CompiledProject:
    """Return the project's dbt models, or all the problems that were found."""
    settings = project.settings.dbt
    assert settings
    layer = settings.layer or project.settings.layers[-1]
    try:
        parsed = parse_project(project.root, settings.folder(project.root), scratch, settings.vars)
        selection = select_nodes(parsed, settings, project.feeds)
        if all(node.unique_id in selection.feeds or node.is_ephemeral_model for node in selection.nodes):
            raise project.document.error(("dbt", "select"), "no dbt model is selected")
        binder = Binder(Storage(DiskStore(scratch), scratch))
        layouts = {feed: layout_of_contract(project, feed, binder) for feed in project.feeds}
    except NoMatch as error:
        return CompiledProject(problems=(str(project.document.error(("dbt", error.key), str(error))),))
    except DefinitionError as error:
        return CompiledProject(problems=(str(error),))
    schemas = {
        feed: layout.schema + history_columns(layout) if project.feeds[feed].columns else ()
        for feed, layout in layouts.items()
    }
    with parsed.adapter.connection_named("lakegate"), binder.session({}) as session:
        return _Compilation(parsed, selection, layer, session).run(schemas)


class _Compilation:
    def __init__(self, project: DbtProject, selection: Selection, layer: str, session: Session) -> None:
        """`session` gets the lake's tables, empty."""
        self._project = project
        self._selection = selection
        self._session = session
        self._stand_ins = StandIns(project.adapter)
        self._tables = {node.unique_id: f"{layer}.{table_name_of(node)}" for node in selection.nodes}
        self._models: dict[str, CompiledModel] = {}
        self._tests: dict[str, list[DataTest]] = {}
        self._problems: list[str] = []
        self._failed: set[str] = set()

    def run(self, feed_schemas: dict[str, Schema]) -> CompiledProject:
        nodes, feeds = self._selection.nodes, self._selection.feeds
        self._add_feeds(feed_schemas)
        # Seeds first, as loading them needs the files that macros may not read.
        for node in nodes:
            if node.resource_type == "seed" and node.unique_id not in feeds:
                with self._noting_problems(node):
                    self._add_seed(node)
        self._stand_ins.guard()
        for node in (*nodes, *self._selection.tests):
            if self._failed.intersection(node.depends_on_nodes):
                self._failed.add(node.unique_id)
            elif node.resource_type == "source" and node.unique_id not in feeds:
                self._problems.append(str(self._project.error(node, no_feed_for(node, feed_schemas))))
                self._failed.add(node.unique_id)
            elif node.unique_id not in feeds:
                with self._noting_problems(node):
                    self._compile(node)
        self._require_no_run_hooks()
        if self._problems:
            return CompiledProject(problems=tuple(dict.fromkeys(self._problems)))
        return self._result()

    def _add_feeds(self, schemas: dict[str, Schema]) -> None:
        """Every source gets a stand-in, selected or not, since a macro may look it up."""
        for feed, schema in schemas.items():
            self._session.define(feed_table(feed), typed_nulls(schema))
        for node in self._project.nodes.values():
            if node.resource_type in ("source", "seed", "model"):
                _make_local(node)
            name = feed_named_like(node, schemas)
            with self._noting_problems(node):
                if name:
                    problem = f"the feed `{name}` declares no `columns`"
                    self._stand_ins.define(node, Target(feed_table(name), schemas[name], problem))
                elif node.resource_type == "source":
                    self._stand_ins.define(node, Target(None, (), no_feed_for(node, schemas)))

    def _add_seed(self, seed: DbtNode) -> None:
        table = self._tables[seed.unique_id]
        sql, schema = load_seed(self._project, self._stand_ins, seed)
        self._stand_ins.register(seed, self._target(table, sql))
        self._add_model(seed, sql, schema)

    def _target(self, table: str, sql: str) -> Target:
        """Return a model with its columns, if they can be told, and add it to the lake's tables."""
        try:
            if syntax.parse(sql) is None:
                return Target(table, (), f"those of {table} come from its rows")
            schema = tuple(column[:2] for column in self._session.rows(f"DESCRIBE {syntax.bare(sql)}"))
            self._require_no_collation(sql)
            self._session.define(
                table, typed_nulls(tuple((name, storable_type(kind)) for name, kind in schema))
            )
        except QueryError as error:  # If it is a mistake, binding will report it.
            return Target(table, (), f"{table}: {error}")
        return Target(table, schema)

    def _require_no_collation(self, sql: str) -> None:
        if any(token.text == "collate" for token in syntax.tokens(sql)):
            self._session.rows(f"CREATE OR REPLACE TABLE collated AS FROM ({syntax.bare(sql)}) LIMIT 0")
            if (
                " COLLATE "
                in self._session.row("SELECT sql FROM duckdb_tables() WHERE table_name = 'collated'")[0]
            ):
                raise Unsupported(
                    "a table cannot keep a column's collation. Apply it where the column is compared"
                )

    def _compile(self, node: DbtNode) -> None:
        require_supported(self._project, node)
        if node.resource_type == "seed":
            return
        targets, file = self._stand_ins.targets, self._project.file_of(node)
        sql = in_the_lake(compiled_sql(self._project, node), targets)
        if node.resource_type == "test":
            own = self._tables.get(getattr(node, "attached_node", None) or "")
            inputs = {name: syntax.tables(model.sql) for name, model in self._models.items()}
            if not self._problems:
                self._tests[model_for(syntax.tables(sql), inputs, own)] += checks_for(node, sql, file)
        elif not node.is_ephemeral_model:
            table = self._tables[node.unique_id]
            target = self._target(table, sql)
            if node.contract.enforced:
                sql = under_contract(node, sql, target.schema)
                target = self._target(table, sql)
            self._stand_ins.define(node, target)
            self._add_model(node, sql, target.schema)
            self._tests[table] += (
                constraint_checks(node, table, file, targets) if node.contract.enforced else ()
            )

    def _add_model(self, node: DbtNode, sql: str, schema: Schema) -> None:
        table, options = self._tables[node.unique_id], {**node.meta, **node.config.meta}.get("lakegate")
        try:
            require_table_name(table.partition(".")[2])
        except ValueError as error:
            raise Unsupported(str(error)) from None
        if table in self._models:
            raise Unsupported(f"{table} is already defined by {self._models[table].file}")
        self._tests[table] = []
        self._models[table] = CompiledModel(
            name=table,
            file=self._project.file_of(node),
            sql=sql,
            options=escape_variables(json.dumps(options, ensure_ascii=False, default=str)) if options else "",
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
            paths=tuple(str(path) for path in (*self._project.paths(), Path(__file__).parent)),
            variables=tuple(sorted(self._project.variables.asked)),
        )


def _hook_advice(project: DbtProject, hook: DbtNode) -> str:
    is_own = hook.package_name == project.config.project_name
    return HOOK_ADVICE if is_own else f"Add `exclude: package:{hook.package_name}` under `dbt`"


def _make_local(node: DbtNode) -> None:
    """Make `ref` and `source` give a relation that a stand-in can have."""
    if not node.database or node.database.lower() in ("main", "temp", "system"):
        node.database = DATABASE
    if node.resource_type == "source":
        node.quoting.database = node.quoting.schema = node.quoting.identifier = True
        for settings in (node.meta, node.config.extra):  # dbt-duckdb would read a file instead.
            for key in ("external_location", "plugin"):
                settings.pop(key, None)


def _descriptions(node: DbtNode, schema: Schema) -> Descriptions:
    """dbt lets a description outlive its column."""
    spelled = {name.lower(): name for name, _ in schema}
    columns = {
        spelled.get(name.lower(), name): column.description.strip()
        for name, column in node.columns.items()
        if column.description.strip() and (name.lower() in spelled or not schema)
    }
    return Descriptions(table=node.description.strip() or None, columns=columns)
