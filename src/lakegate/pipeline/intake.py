"""Taking files in: their bytes are stored and recorded before anything parses them."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from lakegate.pipeline.inboxes import Offers, untaken
from lakegate.pipeline.workspace import Workspace
from lakegate.storage import Offer
from lakegate.units import Batch, Changes, DataFile, DeliveredFile, Delivery, Event, Reason, Seen, new_id
from lakegate.units.wording import RunCode

_COPIERS = 4


class _Copy(NamedTuple):
    offer: Offer
    sha256: str
    stored: DataFile | None
    """None if these very bytes were last taken from the same path."""


def receive(workspace: Workspace, offers: Offers, changes: Changes) -> list[Batch]:
    """Store the files that are new, commit them as waiting, and return their batches."""
    if not offers.by_feed:
        return []
    project, storage = workspace.definitions.project, workspace.tasks.engine.storage
    with workspace.catalog.read() as state:
        # Another writer may have taken some while this one waited for its turn.
        due = {feed: untaken(state, feed, offered) for feed, offered in offers.by_feed.items()}
        seen = {feed: state.seen(feed, [offer.path for offer in due[feed]]) for feed in due}
        latest = {feed: state.last_received(feed, [offer.name for offer in due[feed]]) for feed in due}
        original = state.batches_by_id([offers.corrects])[0] if offers.corrects else None
        arrived = max(changes.time, state.last_arrival() or changes.time)
    for feed in due:
        changes.datasets[f"raw.{feed}"] = project.attribution(
            project.feeds[feed].publisher, project.feeds[feed].labels
        )
        for offer, sha256, stored in _store(workspace, offers, feed, due[feed], seen[feed]):
            changes.seen += [Seen(feed, offer.path, offer.stamp, sha256)] if offer.path else []
            earlier_sha256, earlier_id = latest[feed].get(offer.name, ("", ""))
            if stored and sha256 == earlier_sha256 and not original:
                storage.discard([stored])
                offers.known += [] if offer.path else [earlier_id]
            elif stored:
                # Distinct times keep the order of arrival total, even if the clock steps back.
                arrived += timedelta(microseconds=1)
                latest[feed][offer.name] = (
                    sha256,
                    _add_delivery(changes, feed, offer, stored, arrived, original),
                )
    if changes.deliveries or changes.seen:
        workspace.commit(changes)
    return changes.batches


def _add_delivery(
    changes: Changes, feed: str, offer: Offer, stored: DataFile, arrived: datetime, original: Batch | None
) -> str:
    """Record a delivery of one file and the batch that it gives, and return the batch's id."""
    files = (DeliveredFile(offer.name, stored, offer.path),)
    delivery = Delivery(new_id(), offer.sender, offer.name, arrived, files)
    batch = Batch(
        new_id(), feed, offer.name, stored, arrived, arrived, arrived, delivery.id, offer.sender, offer.path
    )
    if original:
        batch = replace(
            batch, corrects=original.id, position=original.position, reason=Reason.given(changes.reason)
        )
    else:
        batch = replace(batch, reason=Reason(RunCode.RECEIVED))
    changes.deliveries.append(delivery)
    changes.batches.append(batch)
    changes.units.append(batch.raw_unit)
    changes.events.append(Event("received", batch.ref, unit=batch.id))
    changes.settled = ""
    return batch.id


def _store(
    workspace: Workspace, offers: Offers, feed: str, due: Sequence[Offer], seen: Mapping[str, Seen]
) -> list[_Copy]:
    """Copy the offered files into storage, leaving out those that fail to open or that change meanwhile."""
    storage = workspace.tasks.engine.storage

    def copy(offer: Offer) -> _Copy | None:
        try:
            if offer.path in seen and offer.checksum() == seen[offer.path].sha256:
                return _Copy(offer, seen[offer.path].sha256, None)
            with offer.open() as stream:
                stored = storage.receive(stream, f"raw/{feed}")
        except OSError as error:
            if not isinstance(error, FileNotFoundError):
                offers.unopenable[offer.path or offer.name] = error.strerror or str(error)
            return None
        return _Copy(offer, stored.sha256, stored)

    with ThreadPoolExecutor(_COPIERS) as pool:
        copies = list(
            filter(None, workspace.tasks.reported(f"receiving {feed}", pool.map(copy, due), len(due)))
        )
    listed = [offer for offer in due if offer.path]
    steady = offers.keep_unchanged(workspace.definitions.project, feed, listed) if listed else []
    torn = {offer.path for offer in listed} - {offer.path for offer in steady}
    storage.discard([copied.stored for copied in copies if copied.stored and copied.offer.path in torn])
    return [copied for copied in copies if copied.offer.path not in torn]
