"""All that lies in a project's inboxes, sorted into deliveries, sidecars and markers."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from lakegate.errors import LakegateError
from lakegate.pipeline.markers import marker_globs
from lakegate.pipeline.senders import globs_of, sidecar_suffix
from lakegate.project import Feed, Project
from lakegate.storage import Glob, Inboxes, Offer
from lakegate.storage.globs import sender_in, sender_of_folder
from lakegate.storage.listing import Listings
from lakegate.units import InboxFault


@dataclass
class Watched:
    """Each offer has its sender, and each list is in order of name."""

    files: dict[str, list[Offer]] = field(default_factory=dict)
    """By feed."""
    sidecars: dict[str, list[Offer]] = field(default_factory=dict)
    """By feed."""
    markers: dict[str, list[Offer]] = field(default_factory=dict)
    """By set."""
    faults: list[InboxFault] = field(default_factory=list)
    outage: LakegateError | None = None
    """Set if every inbox is a bucket that cannot be listed, and no feed has senders."""


def list_inboxes(project: Project, inboxes: Inboxes) -> Watched:
    ready_globs = {name: marker_globs(project, name) for name in project.settings.sets}
    feed_globs = {name: list(_feed_globs(feed)) for name, feed in project.feeds.items()}
    # Markers first, so that a part which came before its marker cannot be missed.
    listings = inboxes.listed(
        [ready.glob for globs in ready_globs.values() for ready in globs]
        + [glob for globs in feed_globs.values() for glob, _, _ in globs]
    )
    watched = Watched()
    errors = [
        error for glob, error in listings.items() if glob.is_in_bucket and isinstance(error, LakegateError)
    ]
    if (
        errors
        and len(errors) == len(listings)
        and not any(feed.has_senders for feed in project.feeds.values())
    ):
        watched.outage = errors[0]
    for name, globs in ready_globs.items():
        feed = project.settings.sets[name].feeds[0]
        watched.markers[name] = [
            replace(offer, sender=ready.sender_of(offer.name))
            for ready in globs
            for offer in _offers(listings, ready.glob, watched, feed, ready.owner)
        ]
    marker_paths = {offer.path for markers in watched.markers.values() for offer in markers}
    for name, feed_glob in feed_globs.items():
        offers = _with_senders(project.feeds[name], name, feed_glob, listings, watched)
        _sort_out(
            watched, name, project.feeds[name], [offer for offer in offers if offer.path not in marker_paths]
        )
    return watched


def _feed_globs(feed: Feed) -> Iterator[tuple[Glob, str, str]]:
    """Yield each glob to list, with the sender that owns it and the suffix that was added for sidecars."""
    for pattern, owner in globs_of(feed):
        if not owner or feed.senders[owner].active:
            suffixes = {
                sidecar_suffix(feed, sender) for sender in ([owner] if owner else ["", *feed.senders])
            }
            for suffix in ("", *sorted(filter(None, suffixes))):
                yield Glob(pattern + suffix, feed.for_sender(owner).sftp), owner, suffix


def _with_senders(
    feed: Feed, name: str, globs: list[tuple[Glob, str, str]], listings: Listings, watched: Watched
) -> list[Offer]:
    by_path: dict[str, Offer] = {}
    known = tuple(feed.senders)
    for glob, owner, suffix in globs:
        # A sidecar's glob fails with its file's, which is reported.
        for offer in _offers(listings, glob, Watched() if suffix else watched, name, owner):
            sender = owner or sender_in(glob.pattern, offer.name, known)
            if not offer.is_temporary and (not suffix or suffix == sidecar_suffix(feed, sender)):
                by_path.setdefault(offer.path, replace(offer, sender=sender) if sender else offer)
    return sorted(by_path.values(), key=lambda offer: (offer.name, offer.path))


def _sort_out(watched: Watched, name: str, feed: Feed, offers: list[Offer]) -> None:
    watched.files[name], watched.sidecars[name] = [], []
    for offer in offers:
        suffix = sidecar_suffix(feed, offer.sender)
        (watched.sidecars if suffix and offer.name.endswith(suffix) else watched.files)[name].append(offer)


def _offers(listings: Listings, glob: Glob, watched: Watched, feed: str, sender: str) -> list[Offer]:
    """Return a glob's offers, and note what could not be listed."""
    listing = listings[glob]
    if isinstance(listing, LakegateError):
        watched.faults.append(InboxFault(feed, sender, glob.pattern, str(listing)))
        return []
    watched.faults += [
        InboxFault(feed, sender or sender_of_folder(glob.pattern, folder.name), folder.path, folder.cause)
        for folder in listing.unlisted
    ]
    return listing.offers
