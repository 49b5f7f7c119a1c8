"""Which of a dbt project's nodes are built, and which of the lake's tables each one is."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from graphlib import TopologicalSorter

from lakegate.dbt.parsing import DbtNode, DbtProject
from lakegate.errors import DefinitionError, did_you_mean
from lakegate.project import PROJECT_FILE
from lakegate.project.dbt import DbtSettings

_BUILT = ("model", "seed", "snapshot")


class NoMatch(Exception):
    """A selector under this key of the `dbt` settings is wrong."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(problem)
        self.key = key


@dataclass(frozen=True)
class Selection:
    nodes: list[DbtNode]
    """Sources, seeds and models, each after those that it reads."""
    tests: list[DbtNode]
    feeds: dict[str, str]
    """By the id of a source or seed: the feed that it is."""


def select_nodes(project: DbtProject, settings: DbtSettings, feeds: Collection[str]) -> Selection:
    """A test is taken if all that it reads is."""
    nodes = project.nodes
    listed = _listed(project, "select", settings.select) or project.listed()
    excluded = _listed(project, "exclude", settings.exclude)
    wanted = {id for id in listed - excluded if id in nodes and nodes[id].resource_type in _BUILT}
    parents = _with_ancestors(nodes, wanted)
    for id in sorted(parents):
        for parent in sorted(excluded.intersection(parents[id])):
            name = nodes[parent].name
            raise project.error(nodes[id], f"it reads `{name}`, which is excluded; exclude `{name}+` instead")
    feed_by_id = {
        id: feed
        for id, node in nodes.items()
        if (id in parents or (id in listed - excluded and node.resource_type == "source"))
        and (feed := feed_named_like(node, feeds))
    }
    _require_one_source_for_each_feed(project, {id: feed for id, feed in feed_by_id.items() if id in parents})
    parents |= {id: [] for id in feed_by_id}
    tests = [
        node
        for id, node in sorted(nodes.items())
        if node.resource_type == "test"
        and id not in excluded
        and (parents.keys() >= set(node.depends_on_nodes) if node.depends_on_nodes else id in listed)
    ]
    order = TopologicalSorter({id: parents[id] for id in sorted(parents)}).static_order()
    return Selection([nodes[id] for id in order], tests, feed_by_id)


def _listed(project: DbtProject, key: str, selectors: Iterable[str]) -> set[str]:
    ids: set[str] = set()
    for selector in (word for text in selectors for word in text.split()):
        try:
            matched = project.listed(selector)
        except DefinitionError as error:
            raise NoMatch(key, f"`{selector}`: {str(error).partition('the project: ')[2]}") from None
        if not matched:
            names = [node.name for node in project.nodes.values()]
            raise NoMatch(
                key, f"`{selector}` matches nothing in the dbt project.{did_you_mean(selector, names)}"
            )
        ids |= matched
    return ids


def feed_named_like(node: DbtNode, feeds: Collection[str]) -> str | None:
    """Return the feed that a source or seed stands for, if any."""
    spelled = {feed.lower(): feed for feed in feeds}
    return next((spelled[name.lower()] for name in _feed_names(node) if name.lower() in spelled), None)


def no_feed_for(source: DbtNode, feeds: Collection[str]) -> str:
    return (
        f"the source {source.source_name}.{source.name} is no feed. Add a feed named `{source.name}` to "
        f"{PROJECT_FILE}, or exclude `source:{source.source_name}.{source.name}+` under `dbt`."
        f"{did_you_mean(source.name, feeds)}"
    )


def table_name_of(node: DbtNode) -> str:
    version = getattr(node, "version", None)
    return str(node.name) if version is None else f"{node.name}_v{str(version).replace('.', '_')}"


def _feed_names(node: DbtNode) -> Iterator[str]:
    if node.resource_type == "source":
        yield from (f"{node.source_name}_{node.name}", node.name, node.identifier)
    elif node.resource_type == "seed":
        yield node.name


def _with_ancestors(nodes: dict[str, DbtNode], ids: Iterable[str]) -> dict[str, list[str]]:
    """Return the parents of these nodes and of all that they are built from."""
    parents: dict[str, list[str]] = {}
    pending = list(ids)
    while pending:
        if (id := pending.pop()) not in parents:
            parents[id] = sorted(parent for parent in nodes[id].depends_on_nodes if parent in nodes)
            pending += parents[id]
    return parents


def _require_one_source_for_each_feed(project: DbtProject, feed_by_id: dict[str, str]) -> None:
    """Two tables that only share a name must not be taken for one."""
    first: dict[str, DbtNode] = {}
    other: DbtNode
    for id, feed in sorted(feed_by_id.items()):
        if id in project.manifest.sources:
            source = project.manifest.sources[id]
            other = first.setdefault(feed, source)
            if other.relation_name != source.relation_name:
                names = [f"{node.source_name}_{node.name}" for node in (other, source)]
                raise project.error(
                    source,
                    f"the feed `{feed}` could be a table of the source {other.source_name} or of "
                    f"{source.source_name}. Name the feeds `{names[0]}` and `{names[1]}`.",
                )
