"""Looking at the inboxes. A run that finds nothing new ends here, so this imports little."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from lakegate.project import Feed, Project
from lakegate.storage import Incoming, list_inbox
from lakegate.units import Seen

SETTLED = "settled"
"""The note that holds the project's fingerprint while no work is outstanding."""

SeenFiles = Mapping[tuple[str, str], Seen]


@dataclass
class Offer:
    """Files to take, by feed."""

    files: dict[str, list[Incoming]] = field(default_factory=dict)
    changing: list[str] = field(default_factory=list)
    """Paths left for a later run, because they are still being written."""
    unopenable: dict[str, str] = field(default_factory=dict)
    """Paths that could not be opened, with the cause."""
    known: list[str] = field(default_factory=list)
    """Ids of deliveries whose bytes were handed over again under the same name."""

    @property
    def skipped(self) -> tuple[tuple[str, str], ...]:
        changing = dict.fromkeys(self.changing, "it is still being written")
        return tuple((changing | self.unopenable).items())


def survey(project: Project, seen: SeenFiles) -> Offer:
    """The files that may be new, once they have stopped changing."""
    first = {name: untaken(name, _listed(project, feed), seen) for name, feed in project.feeds.items()}
    now = time.time()
    waits = {
        name: min(settle, max(settle - (now - each.modified) for each in files))
        for name, files in first.items()
        if files and (settle := project.feeds[name].settle.total_seconds())
    }
    time.sleep(max([0.0, *waits.values()]))
    offer = Offer()
    for name, files in first.items():
        steady = unchanged(project, name, files, offer) if waits.get(name, 0) > 0 else files
        if steady:
            offer.files[name] = steady
    return offer


def _listed(project: Project, feed: Feed) -> list[Incoming]:
    return [each for each in list_inbox(project.root, feed.files) if not each.path.startswith("lake/")]


def untaken(name: str, files: Sequence[Incoming], seen: SeenFiles) -> list[Incoming]:
    return [
        each for each in files if (last := seen.get((name, each.path))) is None or last.stamp != each.stamp
    ]


def unchanged(project: Project, name: str, files: Sequence[Incoming], offer: Offer) -> list[Incoming]:
    stamps = {each.path: each.stamp for each in _listed(project, project.feeds[name])}
    offer.changing += [each.path for each in files if stamps.get(each.path, each.stamp) != each.stamp]
    return [each for each in files if stamps.get(each.path) == each.stamp]
