"""What the integrations need before they start: the lake, and their libraries."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.util import find_spec

from lakegate.catalog import open_catalog
from lakegate.errors import missing_extra
from lakegate.lake.context import Context
from lakegate.project import find_project, load_project

_MODULES = {
    "delta": ["deltalake"],
    "dlt": ["dlt"],
    "iceberg": ["pyiceberg"],
    "notify": ["apprise"],
    "openlineage": ["openlineage", "sqlglot"],
}


@contextmanager
def open_context(folder: str | os.PathLike[str]) -> Iterator[Context]:
    project = load_project(find_project(folder))
    with closing(open_catalog(project)) as catalog:
        yield Context(project, catalog)


def require_extra(extra: str, purpose: str) -> None:
    if not all(map(find_spec, _MODULES[extra])):
        raise missing_extra(extra, purpose)
