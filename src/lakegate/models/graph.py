"""Which tables each model reads, and the order to build them in."""

import ast
import io
import tokenize
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter

from lakegate.engine import syntax
from lakegate.errors import did_you_mean
from lakegate.models import spark_sql
from lakegate.project import BUILT_IN_LAYERS, Check, Model, Project, feed_table
from lakegate.units import digest


@dataclass(frozen=True)
class Node:
    """A model, analysed."""

    model: Model
    inputs: tuple[str, ...]
    checks: tuple[Check, ...]
    fingerprint: str
    """Covers what decides its rows: no comment, spacing, description or check."""
    checks_key: str

    @property
    def name(self) -> str:
        return self.model.name


@dataclass(frozen=True)
class Graph:
    nodes: Mapping[str, Node]
    """Each after the models it reads."""
    tables: Mapping[str, str] = field(default_factory=dict)
    """The name of every feed's table and model, by its lower case."""

    def upstream(self, names: Iterable[str]) -> set[str]:
        """These tables and all that they are built from."""
        found = set(names)
        for node in reversed(list(self.nodes.values())):
            if node.name in found:
                found.update(node.inputs)
        return found

    def downstream(self, names: Iterable[str]) -> set[str]:
        """These tables and all that is built from them."""
        found = set(names)
        for node in self.nodes.values():
            if found.intersection(node.inputs):
                found.add(node.name)
        return found


def build_graph(project: Project) -> Graph:
    tables = {name.lower(): name for name in [*map(feed_table, project.feeds), *project.models]}
    inputs = {name: _inputs(project, model, tables) for name, model in project.models.items()}
    try:
        order = [name for name in TopologicalSorter(inputs).static_order() if name in inputs]
    except CycleError as error:
        cycle = error.args[1][::-1]
        raise project.models[cycle[0]].error(f"models read each other: {' reads '.join(cycle)}") from None
    nodes: dict[str, Node] = {}
    graph = Graph(nodes, tables)
    for name in order:
        model = project.models[name]
        behind = graph.upstream(inputs[name])
        checks = tuple(_with_values(check, project, behind) for check in model.named_checks)
        options = model.options.non_default_settings("partition_by", "lookback", "inputs", "engine")
        essences = [
            {k: v for k, v in check.non_default_settings().items() if k != "description"} for check in checks
        ]
        nodes[name] = Node(model, inputs[name], checks, digest(_words(model), options), digest(essences))
    return graph


def _inputs(project: Project, model: Model, tables: Mapping[str, str]) -> tuple[str, ...]:
    if model.options.engine == "spark" and not project.settings.spark:
        problem = "`engine: spark` needs `spark:` in lakegate.yaml; `spark: local[*]` runs it on this machine"
        raise model.header.error(("engine",), problem)
    layers = [layer.lower() for layer in project.settings.layers]
    inputs = []
    for name, line in _named_tables(model, {*layers, "refined", *BUILT_IN_LAYERS}):
        layer = name.partition(".")[0]
        if layer in BUILT_IN_LAYERS:
            raise model.error(f"a model cannot read {name}, which is not audited; read refined.<feed>", line)
        if name not in tables:
            raise model.error(f"there is no table {name}.{did_you_mean(name, tables.values())}", line)
        if tables[name] in project.models and layers.index(layer) > layers.index(model.layer.lower()):
            raise model.error(f"{model.name} cannot read {name}, which is in a later layer", line)
        inputs.append(tables[name])
    return tuple(inputs)


def _named_tables(model: Model, layers: set[str]) -> list[tuple[str, int]]:
    if model.language == "python":
        return [(name.lower(), 1) for name in model.options.inputs]
    try:
        if model.options.engine == "spark":
            return sorted(spark_sql.tables(model.source).items())
        syntax.require_pure(model.source)
        if syntax.parse(model.source):
            return sorted(syntax.tables(model.source).items())
    except syntax.BadSql as error:
        raise model.error(str(error), error.line) from None
    named = syntax.dotted_names(model.source)
    return sorted((name, line) for name, line in named.items() if name.partition(".")[0] in layers)


def _words(model: Model) -> list[str]:
    """A model's source without its comments and layout, by rules that no library upgrade changes."""
    if model.options.engine == "spark":
        return spark_sql.words(model.source)
    if model.language == "sql":
        source = syntax.bare(model.source)
        return [source[token.start : token.end] for token in syntax.tokens(source)]
    docstrings = {
        (node.lineno, node.col_offset)
        for node in ast.walk(ast.parse(model.source))
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    }
    lines = io.StringIO(model.source).readlines()
    # Python versions split f-strings into different tokens, so cut out what is ignored instead.
    for token in reversed(list(tokenize.generate_tokens(iter(lines.copy()).__next__))):
        if token.type == tokenize.COMMENT or (token.type == tokenize.STRING and token.start in docstrings):
            (first, start), (last, end) = token.start, token.end
            lines[first - 1 : last] = [lines[first - 1][:start] + lines[last - 1][end:]]
    return [line.rstrip() for line in lines if line.strip()]


def _with_values(check: Check, project: Project, behind: set[str]) -> Check:
    """`complete` on a model takes a column's `values` from the feed that the column comes from."""
    if not check.complete:
        return check
    inherited = {
        name: column.values
        for feed_name, feed in project.feeds.items()
        for name, column in feed.columns.items()
        if feed_table(feed_name) in behind and name in check.complete and column.values
    }
    return check.model_copy(update={"values": inherited | check.wanted})
