"""Taking files in: their bytes are stored and recorded before anything parses them."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta

from lakegate.pipeline.survey import SETTLED, Offer, SeenFiles, unchanged, untaken
from lakegate.pipeline.workspace import Workspace, credit
from lakegate.storage import Incoming, Storage, checksum_of
from lakegate.units import Changes, DataFile, Delivery, Event, Seen, Unit, new_id

_COPIERS = 4


def receive(workspace: Workspace, offer: Offer, changes: Changes, corrects: Delivery | None = None) -> None:
    """Store the files that are new, and record them as waiting in a transaction of their own."""
    with workspace.catalog.read() as snapshot:
        seen, last = snapshot.seen(), snapshot.last_arrival()
        latest = {
            name: snapshot.last_received(name, [f.name for f in files]) for name, files in offer.files.items()
        }
    # Distinct times keep the order of arrival total, even if the clock steps back.
    arrived = max(changes.time, last or changes.time)
    for name, files in offer.files.items():
        feed = workspace.project.feeds[name]
        contact = changes.datasets[f"raw.{name}"] = credit(workspace.project, feed.publisher, feed.labels)
        for incoming, sha256, stored in _store(workspace, name, files, seen, offer):
            if incoming.path:
                changes.seen.append(Seen(name, incoming.path, incoming.stamp, sha256))
            if stored is None:
                continue
            earlier_sha256, earlier = latest[name].get(incoming.name, ("", ""))
            if sha256 == earlier_sha256 and not corrects:
                workspace.engine.storage.discard([stored])
                offer.known += [] if incoming.path else [earlier]
                continue
            arrived += timedelta(microseconds=1)
            delivery = Delivery(new_id(), name, incoming.name, stored, arrived, arrived, arrived)
            if corrects:
                delivery = replace(delivery, corrects=corrects.id, place=corrects.place)
            delivery = replace(delivery, reason=changes.reason if corrects else "received, not yet judged")
            latest[name][incoming.name] = (sha256, delivery.id)
            changes.arrivals.append(delivery)
            changes.units.append((raw_unit(delivery), contact))
            changes.events.append(Event("received", delivery.ref, unit=delivery.id))
    if changes.arrivals:
        changes.notes[SETTLED] = ""
    if changes.arrivals or changes.seen:
        workspace.commit(changes)


def raw_unit(delivery: Delivery) -> Unit:
    return Unit(delivery.id, f"raw.{delivery.feed}", None, "bytes", delivery.stored)


def _store(
    workspace: Workspace, name: str, files: Sequence[Incoming], seen: SeenFiles, offer: Offer
) -> list[tuple[Incoming, str, DataFile | None]]:
    """Each file with its checksum and, unless those bytes were last taken from that path, its stored copy."""
    storage = workspace.engine.storage
    # Another writer may have taken some while this one waited for its turn.
    files = untaken(name, files, seen)

    def copy(incoming: Incoming) -> tuple[Incoming, str, DataFile | None]:
        try:
            return incoming, *_copy(storage, name, incoming, seen.get((name, incoming.path)))
        except OSError as error:
            if not isinstance(error, FileNotFoundError):
                offer.unopenable[incoming.path or incoming.name] = error.strerror or str(error)
            return incoming, "", None

    with ThreadPoolExecutor(_COPIERS) as pool:
        copies = workspace.collect(f"receiving {name}", pool.map(copy, files), len(files))
    listed = [each for each in files if each.path]
    torn = {each.path for each in listed}
    torn -= {each.path for each in unchanged(workspace.project, name, listed, offer)} if listed else set()
    storage.discard([stored for incoming, _, stored in copies if stored and incoming.path in torn])
    return [each for each in copies if each[1] and each[0].path not in torn]


def _copy(storage: Storage, feed: str, incoming: Incoming, last: Seen | None) -> tuple[str, DataFile | None]:
    if last and checksum_of(incoming) == last.sha256:
        return last.sha256, None
    with incoming.open() as stream:
        stored = storage.receive(stream, f"raw/{feed}")
    return stored.sha256, stored
