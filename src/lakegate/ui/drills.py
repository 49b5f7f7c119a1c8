"""Drills take long, so each runs in the background while its page waits."""

import threading
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from lakegate import Lake, LakegateError

if TYPE_CHECKING:
    from lakegate.drill import Drill


@dataclass(frozen=True)
class DrillRun:
    """One drill in the background. It is still running while it has neither a result nor an error."""

    started: datetime
    drill: "Drill | None" = None
    error: str | None = None

    @property
    def is_running(self) -> bool:
        return self.drill is None and self.error is None


class Drills:
    """Each feed's latest drill, for as long as the server runs."""

    def __init__(self) -> None:
        self._runs: dict[str, DrillRun] = {}
        self._starting = threading.Lock()

    def latest(self, feed: str) -> DrillRun | None:
        return self._runs.get(feed)

    def start(self, lake: Lake, feed: str) -> None:
        with self._starting:
            if not ((latest := self.latest(feed)) and latest.is_running):
                self._runs[feed] = DrillRun(datetime.now(UTC))
                threading.Thread(target=self._run, args=(lake, feed), name="drill", daemon=True).start()

    def _run(self, lake: Lake, feed: str) -> None:
        drill_run = self._runs[feed]
        ended = replace(drill_run, error="The drill stopped; the server's output says why.")
        try:
            ended = replace(drill_run, drill=lake.drill(feed))
        except LakegateError as error:
            ended = replace(drill_run, error=str(error))
        finally:
            self._runs[feed] = ended
