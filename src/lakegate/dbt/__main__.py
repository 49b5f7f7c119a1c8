"""The process that `project/dbt_cache.py` starts."""

import pickle
import sys

from lakegate.dbt.compiler import compile_project
from lakegate.project import Project

root, settings, document, answer = pickle.load(sys.stdin.buffer)
compiled = compile_project(Project(root, settings, document), answer.parent)
answer.write_text(compiled.model_dump_json(exclude_defaults=True), encoding="utf-8")
