"""SQLMesh schedules by clock and not by file, so its clock is set to just after the newest file's month."""

import os
import sys
from pathlib import Path

from sqlmesh import Context
from sqlmesh.core.console import configure_console

configure_console()
newest = max(Path(os.environ["CSV"]).glob("readings_*.csv"))
year, month = map(int, newest.stem.removeprefix("readings_").split("-"))
now = f"{year + month // 12}-{month % 12 + 1:02d}-01 00:00:01"
context = Context(paths=Path(__file__).parent)
if context.state_reader.get_environment("prod") is None:
    context.plan(execution_time=now, auto_apply=True, no_prompts=True, skip_tests=True)
else:
    sys.exit(context.run(execution_time=now, skip_janitor=True).is_failure)
