"""Frozen definitions: `lakegate.yaml` and the models."""

from lakegate.project.checks import Check, DataTest
from lakegate.project.columns import Column
from lakegate.project.feeds import INTERNAL_PREFIX, RESERVED_COLUMNS, Feed
from lakegate.project.folder import PROJECT_FILE, Project, feed_table, find_project, load_project
from lakegate.project.models import Model
from lakegate.project.read import Limits, ReadOptions
from lakegate.project.settings import BUILT_IN_LAYERS, Settings

__all__ = [
    "BUILT_IN_LAYERS",
    "INTERNAL_PREFIX",
    "PROJECT_FILE",
    "RESERVED_COLUMNS",
    "Check",
    "Column",
    "DataTest",
    "Feed",
    "Limits",
    "Model",
    "Project",
    "ReadOptions",
    "Settings",
    "feed_table",
    "find_project",
    "load_project",
]
