"""Finding what is new in the inboxes. A run that finds nothing ends here, so this imports little."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from lakegate.catalog import Catalog, LakeState, arrivals
from lakegate.errors import LakegateError, StorageError
from lakegate.pipeline.watched import list_inboxes
from lakegate.project import Project
from lakegate.storage import Inboxes, Offer
from lakegate.storage.inbox import Inbox
from lakegate.units import InboxFault


@dataclass
class Offers:
    """The files for one call to take, and what became of those that it could not."""

    by_feed: dict[str, list[Offer]] = field(default_factory=dict)
    """New files, and new sidecars."""
    sidecars: dict[str, Offer] = field(default_factory=dict)
    """By URL: every sidecar on offer, new or not."""
    markers: dict[str, list[Offer]] = field(default_factory=dict)
    """New ones, by set."""
    corrects: dict[str, str] = field(default_factory=dict)
    """By feed: the id of the batch that the file is given to replace."""
    known: list[str] = field(default_factory=list)
    """Ids of batches whose bytes were handed over again under the same name."""
    changing: list[tuple[str, Offer]] = field(default_factory=list)
    """Feeds and files left for a later run, because they are still being written."""
    faults: list[InboxFault] = field(default_factory=list)
    outage: LakegateError | None = None
    """Why no inbox at all could be read, if that is to fail the run."""
    is_listing: bool = False
    """Whether every inbox was looked at, so that `faults` are all that there are."""

    @property
    def skipped(self) -> tuple[tuple[str, str], ...]:
        changing = {offer.path: "it is still being written" for _, offer in self.changing}
        return tuple((changing | {fault.path: fault.cause for fault in self.faults}).items())

    def keep_unchanged(self, feed: str, offers: Sequence[Offer]) -> list[Offer]:
        """Look at the offers again, and return those that are still as they were."""
        by_inbox: dict[Inbox, list[Offer]] = {}
        for offer in offers:
            by_inbox.setdefault(offer.inbox, []).append(offer)
        stamps: dict[str, str] = {}
        for inbox, its_offers in by_inbox.items():
            try:
                stamps |= inbox.stamps(its_offers)
            except StorageError as error:
                self.faults += [
                    InboxFault(feed, offer.sender, offer.path, str(error)) for offer in its_offers
                ]
        self.changing += [
            (feed, offer) for offer in offers if stamps.get(offer.path, offer.stamp) != offer.stamp
        ]
        return [offer for offer in offers if stamps.get(offer.path) == offer.stamp]

    def has_left(self, feeds: Sequence[str], sender: str) -> bool:
        """Whether a file that this sender, or any, has for these feeds may not have been taken."""
        left = [(feed, offer.sender) for feed, offer in self.changing]
        left += [(fault.feed, fault.sender) for fault in self.faults]
        return any(feed in feeds and (not sender or other in ("", sender)) for feed, other in left)


def find_new_offers(project: Project, catalog: Catalog, inboxes: Inboxes) -> Offers:
    """Return the files that may be new, once they have stopped changing."""
    watched = list_inboxes(project, inboxes)
    offers = Offers(faults=watched.faults, outage=watched.outage, is_listing=True)
    offers.sidecars = {offer.url: offer for listed in watched.sidecars.values() for offer in listed}
    with catalog.read() as state:
        new = {
            feed: [
                offer
                for offer in untaken(state, feed, [*files, *watched.sidecars[feed]])
                if not _is_the_lakes_own(catalog, state, offer)
            ]
            for feed, files in watched.files.items()
        }
        for name, markers in watched.markers.items():
            stamps = (
                {marker.path: marker.stamp for marker in arrivals.markers(state, name)} if markers else {}
            )
            if new_markers := [offer for offer in markers if stamps.get(offer.path) != offer.stamp]:
                offers.markers[name] = new_markers
    if longest := catalog.database.longest_path:
        _skip_long_paths(project, offers, new, longest)
    waits = _waits(project, new)
    time.sleep(max([0.0, *waits.values()]))
    for feed, listed in new.items():
        if steady := offers.keep_unchanged(feed, listed) if waits.get(feed, 0) > 0 else listed:
            offers.by_feed[feed] = steady
    return offers


def untaken(state: LakeState, feed: str, offers: Sequence[Offer]) -> list[Offer]:
    """Return the offers whose stamps differ from those last taken from their paths."""
    stamps = arrivals.stamps(state, feed, [offer.path for offer in offers])
    return [offer for offer in offers if stamps.get(offer.path) != offer.stamp]


def _skip_long_paths(project: Project, offers: Offers, new: dict[str, list[Offer]], longest: int) -> None:
    """Report as faults the files and markers whose paths the catalog cannot record, and drop them."""
    cause = f"its path is longer than the {longest:,} bytes that the catalog can record; shorten it"

    def fits(path: str) -> bool:
        return len(path.encode()) <= longest

    def recordable(feed: str, listed: Sequence[Offer]) -> list[Offer]:
        too_long = (offer for offer in listed if not fits(offer.path))
        offers.faults += [InboxFault(feed, offer.sender, offer.path, cause) for offer in too_long]
        return [offer for offer in listed if fits(offer.path)]

    new |= {feed: recordable(feed, listed) for feed, listed in new.items()}
    offers.markers = {
        name: kept
        for name, markers in offers.markers.items()
        if (kept := recordable(project.settings.sets[name].feeds[0], markers))
    }
    offers.faults = [
        fault if fits(fault.path) else replace(fault, path=f"{fault.path[:150]}…{fault.path[-150:]}")
        for fault in offers.faults
    ]


def _waits(project: Project, new: Mapping[str, Sequence[Offer]]) -> dict[str, float]:
    """Return, by feed, the seconds until its newest file will have been unchanged for `settle`."""
    now = time.time()
    return {
        feed: min(settle, max(settle - (now - offer.modified) for offer in offers))
        for feed, offers in new.items()
        if offers and (settle := project.feeds[feed].settle.total_seconds())
    }


def _is_the_lakes_own(catalog: Catalog, state: LakeState, offer: Offer) -> bool:
    # It may hold a lake that has been moved elsewhere, so only a glob that names it looks there.
    is_in_default_folder = offer.path.startswith("lake/") and offer.name == offer.path
    return is_in_default_folder or state.storage.holds(offer.url) or catalog.database.holds(offer.url)
