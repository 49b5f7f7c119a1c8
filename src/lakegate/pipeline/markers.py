"""A set's markers: where they are looked for, and whose each one is."""

from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from lakegate.pipeline.senders import globs_of
from lakegate.project import Feed, Project
from lakegate.project.senders import PLACEHOLDER
from lakegate.storage import Glob
from lakegate.storage.globs import name_in, sender_in, split_glob


class MarkerGlob(NamedTuple):
    glob: Glob
    owner: str
    """The sender that has it to itself, or ""."""
    senders: tuple[str, ...]
    """Those that are listed."""

    def sender_of(self, file_name: str) -> str:
        """Return the sender of one of its markers; "" if that is for all."""
        return self.owner or sender_in(self.glob.pattern, file_name, self.senders)


def marker_globs(project: Project, set_name: str) -> list[MarkerGlob]:
    """Return a set's `ready` globs. Each belongs to the sender whose inbox is nearer to it than any other."""
    file_set = project.settings.sets[set_name]
    feeds = [project.feeds[name] for name in file_set.feeds]
    senders = tuple({sender: None for feed in feeds for sender in feed.senders})
    globs = []
    for pattern in file_set.ready:
        folders = _folders(pattern)
        distances = [(_shared(folders, _folders(own)), owner, feed) for own, owner, feed in _inboxes(feeds)]
        deepest = max((shared for shared, _, _ in distances), default=0)
        nearest = {owner: feed for shared, owner, feed in distances if shared == deepest > 0}
        owner, feed = nearest.popitem() if len(nearest) == 1 else ("", feeds[0])
        glob = Glob(_with_placeholder(pattern, feeds), feed.for_sender(owner).sftp)
        globs.append(MarkerGlob(glob, owner, senders))
    return globs


def identify(globs: Sequence[MarkerGlob], path: str) -> tuple[str, str] | None:
    """Return the `_file` and the sender of the marker at a path; None if no glob matches it any more."""
    names = ((marker_glob, name_in(marker_glob.glob.pattern, path)) for marker_glob in globs)
    return next(((name, marker_glob.sender_of(name)) for marker_glob, name in names if name), None)


def _inboxes(feeds: Sequence[Feed]) -> Iterator[tuple[str, str, Feed]]:
    """Yield each glob with its sender, or "", and its feed. A shared one is each listed sender's too."""
    for feed in feeds:
        for pattern, owner in globs_of(feed):
            yield pattern, owner, feed
            if not owner and PLACEHOLDER in _folders(pattern):
                yield from ((pattern.replace(PLACEHOLDER, sender), sender, feed) for sender in feed.senders)


def _with_placeholder(pattern: str, feeds: Sequence[Feed]) -> str:
    """A `*` that stands where the feed's files have their sender's folder means the sender too."""
    folder, rest = split_glob(pattern)
    by_folder = f"{folder}{PLACEHOLDER}/"
    is_sender = rest.startswith("*/") and any(
        "".join(split_glob(own)).startswith(by_folder) for feed in feeds for own in feed.files
    )
    return by_folder + rest[2:] if is_sender and PLACEHOLDER not in rest else pattern


def _folders(pattern: str) -> list[str]:
    """Return the folders that lead to a glob's files, with a server or bucket as the first."""
    return "".join(split_glob(pattern)).replace("://", ":", 1).lstrip("/").split("/")[:-1]


def _shared(left: Sequence[str], right: Sequence[str]) -> int:
    return len(list(takewhile(lambda pair: pair[0] == pair[1], zip(left, right, strict=False))))
