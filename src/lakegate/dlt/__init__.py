"""Lakegate as a destination for dlt."""

import os
from typing import Any


def dlt_destination(project: str | os.PathLike[str] = ".") -> Any:
    """A dlt destination: each load becomes one delivery to each feed that is named like one of its tables."""
    from lakegate.errors import require_extra
    from lakegate.project import find_project

    require_extra("dlt", "Loading from dlt")
    from lakegate.dlt.destination import lakegate

    return lakegate(project=str(find_project(project)))
