"""Which tables each model reads, and the order to build them in."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter

from lakegate.engine import syntax
from lakegate.errors import did_you_mean
from lakegate.models.kinds import kind_of
from lakegate.models.node import Node
from lakegate.project import BUILT_IN_LAYERS, Check, Model, Project, feed_table
from lakegate.project.renames import former_tables
from lakegate.units import digest


@dataclass(frozen=True)
class Graph:
    nodes: Mapping[str, Node]
    """Each after the models it reads."""
    tables: Mapping[str, str] = field(default_factory=dict)
    """The name of every feed's table and model, by its lower case."""

    def upstream(self, names: Iterable[str]) -> set[str]:
        """Return these tables and all that they are built from."""
        reached = set(names)
        for node in reversed(list(self.nodes.values())):
            if node.name in reached:
                reached.update(node.inputs)
        return reached

    def downstream(self, names: Iterable[str]) -> set[str]:
        """Return these tables and all that is built from them."""
        reached = set(names)
        for node in self.nodes.values():
            if reached.intersection(node.inputs):
                reached.add(node.name)
        return reached


def build_graph(project: Project) -> Graph:
    tables = {name.lower(): name for name in [*map(feed_table, project.feeds), *project.models]}
    inputs = {name: _inputs(project, model, tables) for name, model in project.models.items()}
    try:
        order = [name for name in TopologicalSorter(inputs).static_order() if name in inputs]
    except CycleError as error:
        cycle = error.args[1][::-1]
        raise project.models[cycle[0]].error(f"models read each other: {' reads '.join(cycle)}") from None
    nodes: dict[str, Node] = {}
    former = former_tables(project)
    graph = Graph(nodes, tables)
    for name in order:
        model = project.models[name]
        upstream = graph.upstream(inputs[name])
        checks = tuple(_with_values(check, project, upstream) for check in model.named_checks)
        nodes[name] = _node(model, inputs[name], checks, former)
    return graph


def _node(
    model: Model, inputs: tuple[str, ...], checks: tuple[Check, ...], former: Mapping[str, str]
) -> Node:
    kind = kind_of(model)
    options = model.options.non_default_settings("partition_by", "lookback", "inputs", "engine")
    check_settings = [
        {name: value for name, value in check.non_default_settings().items() if name != "description"}
        for check in (*checks, *model.tests)
    ]
    source, renamed = (
        kind.normalized_source(model),
        {name.lower(): former[name] for name in inputs if name in former},
    )
    former_inputs = (
        {"inputs": [renamed.get(name.lower(), name) for name in options["inputs"]]}
        if "inputs" in options
        else {}
    )
    return Node(
        model,
        inputs,
        checks,
        fingerprint=digest(source, options),
        fingerprint_before_renames=digest(_with_names(source, renamed), options | former_inputs)
        if renamed
        else "",
        checks_key=digest(check_settings),
        format_1_fingerprint=digest(kind.format_1_source(model), options),
    )


def _with_names(tokens: list[str], names: Mapping[str, str]) -> list[str]:
    """Return SQL's tokens with some tables' names replaced, in the same quotes."""
    replaced = list(tokens)
    for index, (layer, dot, table) in enumerate(zip(tokens, tokens[1:], tokens[2:], strict=False)):
        words = [word.strip('"`') for word in (layer, table)]
        if dot == "." and (name := names.get(".".join(words).lower())):
            for position, word, new in zip((index, index + 2), words, name.split(".", 1), strict=True):
                replaced[position] = tokens[position].replace(word, new)
    return replaced


def _inputs(project: Project, model: Model, tables: Mapping[str, str]) -> tuple[str, ...]:
    kind = kind_of(model)
    if kind.needs_spark and not project.settings.spark:
        problem = "`engine: spark` needs `spark:` in lakegate.yaml; `spark: local[*]` runs it on this machine"
        raise model.header.error(("engine",), problem)
    layers = [layer.lower() for layer in project.settings.layers]
    try:
        named = kind.inputs(model, {*layers, "refined", *BUILT_IN_LAYERS})
    except syntax.BadSql as error:
        raise model.error(str(error), error.line) from None
    inputs = []
    for name, line in named:
        layer = name.partition(".")[0]
        if layer in BUILT_IN_LAYERS:
            raise model.error(f"a model cannot read {name}, which is not audited; read refined.<feed>", line)
        if name not in tables:
            raise model.error(f"there is no table {name}.{did_you_mean(name, tables.values())}", line)
        if tables[name] in project.models and layers.index(layer) > layers.index(model.layer.lower()):
            raise model.error(f"{model.name} cannot read {name}, which is in a later layer", line)
        inputs.append(tables[name])
    return tuple(inputs)


def _with_values(check: Check, project: Project, upstream: set[str]) -> Check:
    """Give a `complete` check the `values` that the upstream feeds declare for its columns."""
    if not check.complete:
        return check
    inherited = {
        name: column.values
        for feed_name, feed in project.feeds.items()
        for name, column in feed.columns.items()
        if feed_table(feed_name) in upstream and name in check.complete and column.values and not column.mask
    }
    return check.model_copy(update={"values": inherited | check.wanted})
