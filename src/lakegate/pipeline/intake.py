"""Taking files in: their bytes are stored and recorded before anything parses them."""

from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta
from typing import NamedTuple

from lakegate.catalog import LakeState, arrivals
from lakegate.pipeline.inboxes import Offers, untaken
from lakegate.pipeline.repeats import counts_again
from lakegate.pipeline.senders import batch_name, sidecar_suffix
from lakegate.pipeline.workspace import Workspace
from lakegate.storage import Offer
from lakegate.units import (
    PENDING,
    STANDING,
    Batch,
    Changes,
    DataFile,
    DeliveredFile,
    Delivery,
    Event,
    InboxFault,
    Marker,
    Reason,
    Seen,
    new_id,
)
from lakegate.units.wording import RunCode

_COPIERS = 4


class _Copy(NamedTuple):
    offer: Offer
    sha256: str
    stored: DataFile | None
    """None if these very bytes were last taken from the same path."""


def receive(workspace: Workspace, offers: Offers, changes: Changes) -> Changes:
    """Store the files that are new, commit them as waiting, and return what was committed."""
    if not (offers.by_feed or offers.is_listing):
        return changes
    with workspace.catalog.read() as state:
        intake = _Intake(workspace, state, offers, changes)
        for feed, offered in offers.by_feed.items():
            # Another writer may have taken some while this one waited for its turn.
            intake.take(feed, untaken(state, feed, offered))
        intake.finish()
    if changes.batches or changes.seen or changes.markers or changes.inbox_faults is not None:
        workspace.commit(changes)
    return changes


class _Intake:
    def __init__(self, workspace: Workspace, state: LakeState, offers: Offers, changes: Changes) -> None:
        self._project = workspace.definitions.project
        self._tasks = workspace.tasks
        self._state = state
        self._offers = offers
        self._changes = changes
        self._originals = {batch.feed: batch for batch in state.batches_by_id(offers.corrects.values())}
        self._arrived = max(changes.time, arrivals.last_arrival(state) or changes.time)
        self._stored: dict[tuple[str, str], DataFile] = {}
        """By URL and stamp, so that feeds which read one file store it once."""

    def take(self, name: str, offers: Sequence[Offer]) -> None:
        feed, changes = self._project.feeds[name], self._changes
        changes.datasets[f"raw.{name}"] = self._project.attribution(feed.publisher, feed.labels)
        files = [offer for offer in offers if offer.url not in self._offers.sidecars]
        names = {offer.url: batch_name(feed, offer.sender, offer.name) for offer in files}
        standing = self._standing(name, names.values())
        again = {batch.name for batch in standing.values() if counts_again(self._project, batch)}
        last_taken = self._last_taken(name, {offer.path: names[offer.url] for offer in files if offer.path})
        seen = {
            offer.path: last
            for offer in files
            if (last := last_taken.get(offer.path))
            and (names[offer.url] not in again or last.stamp == offer.stamp)
        }
        latest = arrivals.last_received(self._state, name, set(names.values()) - again)
        taken = []
        for offer, sha256, stored in self._store(name, files, seen):
            changes.seen += [Seen(name, offer.path, offer.stamp, sha256)] if offer.path else []
            earlier_sha256, earlier_id = latest.get(names[offer.url], ("", ""))
            if stored and sha256 == earlier_sha256 and name not in self._originals:
                self._offers.known += [] if offer.path else [earlier_id]
            elif stored:
                batch = self._add_delivery(name, names[offer.url], offer, stored)
                latest[batch.name] = (sha256, batch.id)
                taken.append((offer, batch))
        sidecars = [offer for offer in offers if offer.url in self._offers.sidecars]
        used = self._add_with_sidecars(name, taken, standing)
        self._add_late_sidecars(name, [offer for offer in sidecars if offer.url not in used])

    def finish(self) -> None:
        """Record the markers whose parts have all been taken and the faults, and drop unused copies."""
        offers, changes = self._offers, self._changes
        for name, markers in offers.markers.items():
            feeds = self._project.settings.sets[name].feeds
            for marker in markers:
                if not offers.has_left(feeds, marker.sender):
                    changes.markers.append(Marker(name, marker.path, marker.stamp, self._arrived))
                    changes.settled = ""
        if offers.is_listing and set(offers.faults) != arrivals.inbox_faults(self._state).keys():
            changes.inbox_faults = offers.faults
        if changes.batches:
            changes.settled = ""
        self._tasks.engine.storage.discard(list(set(self._stored.values()) - changes.files))

    def _last_taken(self, feed: str, names: Mapping[str, str]) -> dict[str, Seen]:
        """Return what was last taken from each path, or from where a file of its name lay before.

        `names` are by path. Otherwise a moved inbox would bring back a file that has since been corrected.
        """
        seen = arrivals.seen(self._state, feed, names)
        unseen = {path: name for path, name in names.items() if path not in seen}
        earlier = self._state.batches(feed, names=set(unseen.values()))
        former_paths = {batch.name: batch.path for batch in earlier if batch.path}
        former = arrivals.seen(self._state, feed, former_paths.values())
        moved = {path: former.get(former_paths.get(name, "")) for path, name in unseen.items()}
        return seen | {path: last for path, last in moved.items() if last}

    def _standing(self, feed: str, names: Collection[str]) -> dict[str, Batch]:
        """Return the latest batch of each name, if the feed's files come with others."""
        contract = self._project.feeds[feed]
        has_sidecars = any(sidecar_suffix(contract, sender) for sender in ("", *contract.senders))
        batches = (
            self._state.batches(feed, STANDING, names) if has_sidecars or self._project.set_of(feed) else ()
        )
        return {batch.name: batch for batch in batches}

    def _add_delivery(self, feed: str, name: str, offer: Offer, stored: DataFile) -> Batch:
        """Record a delivery of one file, and return the batch that it gives."""
        changes, original = self._changes, self._originals.get(feed)
        # Distinct times keep the order of arrival total, even if the clock steps back.
        arrived = self._arrived = self._arrived + timedelta(microseconds=1)
        files = (DeliveredFile(offer.name, stored, offer.path),)
        delivery = Delivery(new_id(), offer.sender, offer.name, arrived, files)
        batch = Batch(
            new_id(),
            feed,
            name,
            offer.name,
            stored,
            arrived,
            arrived,
            arrived,
            delivery.id,
            offer.sender,
            offer.path,
        )
        if original:
            reason = Reason.given(changes.reason)
            batch = replace(
                batch, name=original.name, corrects=original.id, position=original.position, reason=reason
            )
        else:
            batch = replace(batch, reason=Reason(RunCode.RECEIVED))
        changes.deliveries.append(delivery)
        changes.units.append(batch.raw_unit)
        changes.events.append(Event("received", batch.ref, unit=batch.id))
        if publisher := self._project.publisher_of(feed, offer.sender):
            changes.publishers[batch.id] = publisher
        return batch

    def _add_with_sidecars(
        self, name: str, taken: Sequence[tuple[Offer, Batch]], standing: Mapping[str, Batch]
    ) -> set[str]:
        """Record the new batches, each with the sidecar beside its file. Returns those sidecars' URLs."""
        feed, on_offer = self._project.feeds[name], self._offers.sidecars
        urls = {batch.id: offer.url + (sidecar_suffix(feed, offer.sender) or "") for offer, batch in taken}
        beside = {id: on_offer[url] for id, url in urls.items() if url in on_offer}
        seen = arrivals.seen(self._state, name, [sidecar.path for sidecar in beside.values()])
        for _, batch in taken:
            earlier, sidecar = standing.get(batch.name), beside.get(batch.id)
            last = seen.get(sidecar.path) if sidecar and earlier and earlier.state == "published" else None
            if sidecar and last and last.sha256 and last.stamp == sidecar.stamp:
                del beside[batch.id]  # It speaks for the file that was there before.
        copies = {copy.offer.url: copy for copy in self._store(name, list(beside.values()), {})}
        for _, batch in taken:
            copy = copies.get(urls[batch.id])
            self._changes.batches.append(replace(batch, sidecar=copy.stored) if copy else batch)
            if copy and copy.offer.path:
                self._changes.seen.append(Seen(name, copy.offer.path, copy.offer.stamp, copy.sha256))
        return set(copies)

    def _add_late_sidecars(self, name: str, sidecars: Sequence[Offer]) -> None:
        """Give each new sidecar to the last batch that came from its file, if that is still pending."""
        if not sidecars:
            return
        feed, changes = self._project.feeds[name], self._changes
        arrived = {batch.name for batch in changes.batches if batch.feed == name}
        pending = {
            batch.name + (sidecar_suffix(feed, batch.sender) or ""): batch
            for batch in self._state.batches(name, PENDING)
            if batch.name not in arrived
        }
        owners = {offer.url: pending.get(batch_name(feed, offer.sender, offer.name)) for offer in sidecars}
        owners |= {offer.url: pending[key] for offer in sidecars if (key := offer.name) in pending}
        for offer, sha256, stored in self._store(name, sidecars, {}):
            batch = owners[offer.url]
            changes.seen += (
                [Seen(name, offer.path, offer.stamp, sha256 if batch else "")] if offer.path else []
            )
            if batch and sha256 != (batch.sidecar and batch.sidecar.sha256):
                changes.batches.append(replace(batch, sidecar=stored, judged_inputs=""))
                changes.revised.append(changes.batches[-1])

    def _store(self, feed: str, due: Sequence[Offer], seen: Mapping[str, Seen]) -> list[_Copy]:
        """Copy the offered files into storage, leaving out those that fail to open or change meanwhile."""
        if not due:
            return []

        def copy(offer: Offer) -> _Copy | None:
            try:
                return self._copy(feed, offer, seen.get(offer.path))
            except FileNotFoundError:
                return None
            except OSError as error:
                cause = error.strerror or str(error)
                self._offers.faults.append(InboxFault(feed, offer.sender, offer.path or offer.name, cause))
                return None

        with ThreadPoolExecutor(_COPIERS) as pool:
            copies = list(
                filter(None, self._tasks.reported(f"receiving {feed}", pool.map(copy, due), len(due)))
            )
        steady = {offer.url for offer in self._offers.keep_unchanged(feed, [copy.offer for copy in copies])}
        return [copy for copy in copies if copy.offer.url in steady]

    def _copy(self, feed: str, offer: Offer, seen: Seen | None) -> _Copy:
        if (stored := self._stored.get((offer.url, offer.stamp))) is None:
            if seen and offer.checksum() == seen.sha256:
                return _Copy(offer, seen.sha256, None)
            with offer.open() as stream:
                stored = self._tasks.engine.storage.receive(stream, f"raw/{feed}")
            self._stored[offer.url, offer.stamp] = stored
        return _Copy(offer, stored.sha256, None if seen and seen.sha256 == stored.sha256 else stored)
