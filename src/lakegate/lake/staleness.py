"""Telling whether the lake or its definitions have moved on since someone looked."""

from dataclasses import dataclass
from datetime import UTC, datetime

from lakegate.catalog import LakeState, records
from lakegate.errors import ConflictError, DefinitionError
from lakegate.lake.log import log_entries, without_quoted_values
from lakegate.lake.results import LogEntry
from lakegate.project import Project
from lakegate.units import digest
from lakegate.units.refs import ref_parts

_FIRST_LOOK = 16


@dataclass(frozen=True)
class Seen:
    """What a page was drawn from. Its forms send it back, as text."""

    time: datetime
    """Of the latest entry in the log."""
    definitions: str
    """Their fingerprint; empty if the form does not say."""

    @classmethod
    def of(cls, project: Project, state: LakeState) -> "Seen":
        times = (entry.time for entry in log_entries(state, 1))
        try:
            definitions = _fingerprint(project)
        except DefinitionError:  # A page can be drawn without the models.
            definitions = "broken"
        return cls(max(times, default=datetime(1970, 1, 1, tzinfo=UTC)), definitions)

    @classmethod
    def parse(cls, text: str) -> "Seen":
        """Raises ValueError."""
        time, _, definitions = text.partition("/")
        if (moment := datetime.fromisoformat(time)).tzinfo is None:
            raise ValueError("the time has no zone")
        return cls(moment, definitions)

    def __str__(self) -> str:
        return f"{self.time.isoformat()}/{self.definitions}"

    def require_current(self, project: Project, state: LakeState, with_files: bool) -> None:
        """Raise StaleError if anything has changed. Published files count only `with_files`."""
        limit = _FIRST_LOOK
        while len(news := [entry for entry in log_entries(state, limit) if entry.time > self.time]) == limit:
            limit *= 8
        if news and not with_files:
            files = records.file_datasets(state)
            of_files = {entry.commit for entry in news if ref_parts(entry.subject).source in files}
            news = [entry for entry in news if entry.commit is None or entry.commit not in of_files]
        is_edited = self.definitions not in ("", _fingerprint(project))
        if news or is_edited:
            raise StaleError(without_quoted_values(project, news), is_edited)


def _fingerprint(project: Project) -> str:
    """A decision also exports and alerts. The page shows this, so a sink's key stands for its secrets."""
    sinks = []
    for _, sink in project.settings.sinks:
        shown = [name for name, field in type(sink).model_fields.items() if field.repr]
        sinks.append((sink.key, sink.non_default_settings(*shown)))
    return digest(project.fingerprint, sinks)


class StaleError(ConflictError):
    def __init__(self, changes: tuple[LogEntry, ...], is_edited: bool) -> None:
        super().__init__(
            "The lake or its definitions have changed since the preview, so nothing was decided."
        )
        self.changes = changes
        """Newest first."""
        self.is_edited = is_edited
