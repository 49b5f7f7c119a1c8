"""Drafting a project around a dbt project."""

import re
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from lakegate.dbt.parsing import DbtNode, parse_project
from lakegate.dbt.selection import feed_named_like
from lakegate.engine import syntax
from lakegate.infer import Draft
from lakegate.infer.groups import project_path
from lakegate.infer.yaml_text import comment, indented, map_key, scalar
from lakegate.project import PROJECT_FILE

_TYPES = {
    **dict.fromkeys(["tinyint", "smallint", "integer", "bigint"], "int"),
    **dict.fromkeys(["float", "double"], "float"),
    "varchar": "text",
    "boolean": "bool",
    "date": "date",
    "timestamp": "timestamp",
    "timestamp with time zone": "timestamptz",
}


def draft_with_dbt(root: Path, folder: Path, from_files: Draft | None) -> Draft:
    """Add `dbt:` to the draft from the data files, if any, and a feed for each source that has none yet."""
    with tempfile.TemporaryDirectory(prefix="lakegate-") as scratch:
        project = parse_project(root, folder.resolve(), Path(scratch), {})
    models = [node for node in project.manifest.nodes.values() if node.resource_type == "model"]
    read = {id for model in models for id in model.depends_on_nodes}
    draft = from_files or Draft(
        {PROJECT_FILE: "# Drafted by `lakegate init` from the dbt project.\nfeeds:\n"}
    )
    drafted = [feed.name for feed in draft.feeds]
    sources = [source for id, source in sorted(project.manifest.sources.items()) if id in read]
    counts = Counter(source.name.lower() for source in sources)
    lines, notes = [], list(draft.notes)
    for source in (source for source in sources if not feed_named_like(source, drafted)):
        name = source.name if counts[source.name.lower()] == 1 else f"{source.source_name}_{source.name}"
        lines += indented([f"{map_key(name)}:", *indented(_feed(name, source))])
        notes.append(f"{name}: {_advice(name, source)}")
    nodes = (*sources, *(node for node in project.nodes.values() if node.resource_type == "seed"))
    notes += [
        f"{name}: no dbt source or seed has this name. If it is one of them, rename the feed."
        for name in drafted
        if not any(feed_named_like(node, [name]) for node in nodes)
    ]
    lines += ["", "dbt:", f"  project: {scalar(project_path(root, folder))}", ""]
    return replace(draft, files={PROJECT_FILE: draft.files[PROJECT_FILE] + "\n".join(lines)}, notes=notes)


def _feed(name: str, source: DbtNode) -> Iterator[str]:
    yield f"files: {scalar(f'inbox/{name}/*')}"
    yield "columns:" + comment("" if source.columns else "List those that the models read, as `name: type`.")
    for column in source.columns.values():
        kind = _type_of(column)
        yield f"  {map_key(column.name)}: {kind or 'text'}{comment('' if kind else 'Check this type.')}"


def _type_of(column: DbtNode) -> str | None:
    parsed = syntax.parse_type(column.data_type) if column.data_type else None
    if parsed is not None and parsed.id == "decimal":  # DuckDB makes up digits for a bare `numeric`.
        return str(parsed).lower() if re.search(r"\d", column.data_type) else None
    return None if parsed is None else "json" if str(parsed) == "JSON" else _TYPES.get(parsed.id)


def _advice(name: str, source: DbtNode) -> str:
    untyped = [column.name for column in source.columns.values() if not _type_of(column)]
    lack = f"no type for {', '.join(untyped)}" if untyped else "" if source.columns else "no columns"
    cure = f" dbt gives {lack}; mend that, or give `init` some of the files too." if lack else ""
    return f"its files are expected in inbox/{name}/.{cure}"
