"""Who sent a file, going by the feed's globs and its path."""

import glob
from collections.abc import Iterator

from lakegate.project import Feed
from lakegate.project.senders import PLACEHOLDER
from lakegate.storage.globs import name_in, sender_in


def globs_of(feed: Feed) -> Iterator[tuple[str, str]]:
    """Yield each glob with the sender that has it to itself, or "". Senders' own come first, and so win."""
    for name, sender in feed.senders.items():
        yield from ((pattern.replace(PLACEHOLDER, glob.escape(name)), name) for pattern in sender.files)
    yield from ((pattern, "") for pattern in feed.files)


def sender_at(feed: Feed, path: str) -> str | None:
    """Return the sender of a file at this path: empty if it has none, and None if no glob matches."""
    for pattern, owner in globs_of(feed):
        if (name := name_in(pattern, path)) is not None:
            return owner or sender_in(pattern, name, tuple(feed.senders))
    return None


def sender_in_file_name(feed: Feed, file_name: str) -> str:
    """Return the sender that a file's name gives by the feed's own globs; empty if none."""
    senders = (sender_in(pattern, file_name, tuple(feed.senders)) for pattern in feed.files)
    return next(filter(None, senders), "")


def batch_name(feed: Feed, sender: str, file_name: str) -> str:
    """Return what follows the feed in a REF: the file's name, after its sender if that is not in it."""
    has_sender = (
        not sender or file_name.startswith(f"{sender}/") or sender_in_file_name(feed, file_name) == sender
    )
    return file_name if has_sender else f"{sender}/{file_name}"


def sidecar_suffix(feed: Feed, sender: str) -> str | None:
    control = feed.for_sender(sender).control
    return control.sidecar.suffix if control and control.sidecar else None
