"""Finding what is new in the inboxes. A run that finds nothing ends here, so this imports little."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from lakegate.catalog import Catalog, LakeState
from lakegate.project import Project
from lakegate.storage import Offer, list_offers


@dataclass
class Offers:
    """The files for one call to take, and what became of those that it could not."""

    by_feed: dict[str, list[Offer]] = field(default_factory=dict)
    corrects: str | None = None
    """The id of the batch that the file is given to replace."""
    known: list[str] = field(default_factory=list)
    """Ids of batches whose bytes were handed over again under the same name."""
    changing: list[str] = field(default_factory=list)
    """Paths left for a later run, because they are still being written."""
    unopenable: dict[str, str] = field(default_factory=dict)
    """Paths that could not be opened, with the cause."""

    @property
    def skipped(self) -> tuple[tuple[str, str], ...]:
        changing = dict.fromkeys(self.changing, "it is still being written")
        return tuple((changing | self.unopenable).items())

    def keep_unchanged(self, project: Project, feed: str, offers: Sequence[Offer]) -> list[Offer]:
        """List a feed's inboxes again, and return the offers that are still as they were."""
        stamps = {offer.path: offer.stamp for offer in list_offers(project.root, project.feeds[feed].files)}
        self.changing += [
            offer.path for offer in offers if stamps.get(offer.path, offer.stamp) != offer.stamp
        ]
        return [offer for offer in offers if stamps.get(offer.path) == offer.stamp]


def find_new_offers(project: Project, catalog: Catalog) -> Offers:
    """Return the files that may be new, once they have stopped changing."""
    listed = {name: list_offers(project.root, feed.files) for name, feed in project.feeds.items()}
    with catalog.read() as state:
        new = {
            feed: [
                offer
                for offer in untaken(state, feed, offers)
                if not _is_the_lakes_own(catalog, state, offer)
            ]
            for feed, offers in listed.items()
        }
    now = time.time()
    waits = {
        feed: min(settle, max(settle - (now - offer.modified) for offer in offers))
        for feed, offers in new.items()
        if offers and (settle := project.feeds[feed].settle.total_seconds())
    }
    time.sleep(max([0.0, *waits.values()]))
    result = Offers()
    for feed, offers in new.items():
        if steady := result.keep_unchanged(project, feed, offers) if waits.get(feed, 0) > 0 else offers:
            result.by_feed[feed] = steady
    return result


def untaken(state: LakeState, feed: str, offers: Sequence[Offer]) -> list[Offer]:
    """Return the offers whose stamps differ from those last taken from their paths."""
    seen = state.seen(feed, [offer.path for offer in offers])
    return [offer for offer in offers if offer.path not in seen or seen[offer.path].stamp != offer.stamp]


def _is_the_lakes_own(catalog: Catalog, state: LakeState, offer: Offer) -> bool:
    is_in_default_folder = offer.path.startswith("lake/")
    return is_in_default_folder or state.storage.holds(offer.url) or catalog.database.holds(offer.url)
