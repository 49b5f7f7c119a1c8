"""What each step should do to a lake, in plain Python. It shares no code with Lakegate.

It works out every table from the deliveries' verdicts. Those it takes from the lake, and `referee.py` proves
each of them right.
"""

from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime

from machine import oracle_sets
from machine.oracle_feeds import Delivery, Feed
from machine.oracle_models import Failure, Models, Table, build


@dataclass
class Withdrawal:
    model: str
    partition: str | None
    content: object
    recipe: object
    is_accepted: bool = False


@dataclass
class Oracle:
    feeds: dict[str, Feed]
    models: Models
    has_set: bool = False
    """Whether the feeds' files of one name are a set."""
    deliveries: list[Delivery] = field(default_factory=list)
    last_taken: dict[tuple[str, str], tuple] = field(default_factory=dict)
    erased: set[tuple[str, int]] = field(default_factory=set)
    tables: dict[str, Table] = field(default_factory=dict)
    waivers: list[tuple[Failure, Delivery | None]] = field(default_factory=list)
    """One lapses with the held delivery that it let in."""
    withdrawals: list[Withdrawal] = field(default_factory=list)
    failing: set[str] = field(default_factory=set)
    """The models whose builds are refused."""
    stalled: set[str] = field(default_factory=set)
    """Those whose approved failure would change with the deliveries that wait."""
    unbuilt: set[str] = field(default_factory=set)
    """Those that this step was told not to rebuild."""
    frozen: set[str] = field(default_factory=set)
    """All of these, and the others that stay as they were."""
    answers: dict[object, bool] = field(default_factory=dict)
    """For this step: what the lake is taken to have done where the docs allow either."""

    def either(self, *question):
        return self.answers.setdefault(question, False)

    def having(self, *states):
        return [delivery for delivery in self.deliveries if delivery.state in states]

    @property
    def inputs(self):
        return self.models.inputs(self.feeds["sales"].contract.partitioned)

    def downstream(self, *tables):
        return {model for model, inputs in self.inputs.items() if not inputs.isdisjoint(tables)}

    def seen_by(self, models):
        """The tables that these models or their checks read."""
        return {table for model in models for table in (*self.inputs[model], *["items"] * (model == "sold"))}

    def table(self, model):
        return self.tables.setdefault(model, Table())

    # The steps. Each ends before anything is judged.

    def receive(self, files, arrivals):
        taken = []
        for path in sorted(files, key=lambda path: (not path.startswith("sales"), path)):
            feed, _, name = path.partition("/")
            rows, sent = files[path], self._without_erased(feed, files[path])
            earlier = [delivery for delivery in self.feeds[feed].deliveries if delivery.name == name]
            is_known = rows == self.last_taken.get((feed, name))
            if not is_known and earlier and sent == earlier[-1].sent:
                is_known = rows == sent or self.either("known by its former bytes", path)
            self.last_taken[feed, name] = rows
            standing = [delivery for delivery in earlier if delivery.state != "replaced"]
            if self.has_set and standing and standing[-1].state in ("recalled", "rejected"):
                is_known = False
            elif not is_known and standing and sent == standing[-1].sent and (self.has_set or sent != rows):
                self._add(feed, name, sent, arrivals).state = "replaced"
                continue
            if not is_known:
                delivery, contract = self._add(feed, name, sent, arrivals), self.feeds[feed].contract
                if standing and (contract.dated or contract.mode == "append"):
                    delivery.place = standing[-1].place
                taken.append((rows, sent))
        for rows, sent in taken:
            self._blank_twins(rows, {index for index, row in enumerate(sent) if not row})
        oracle_sets.assemble(self)
        oracle_sets.drop_unchanged(self)

    def _add(self, feed, name, sent, arrivals):
        number = len(self.deliveries)
        arrived = arrivals[number] if number < len(arrivals) else datetime.max
        is_dated = self.feeds[feed].contract.dated
        time = datetime.fromisoformat(name.rpartition("/")[2][:10]) if is_dated else arrived
        delivery = Delivery(number, feed, name, sent, arrived, (time, number))
        self.deliveries.append(delivery)
        self.feeds[feed].deliveries.append(delivery)
        return delivery

    def _without_erased(self, feed, rows):
        return tuple(None if (feed, row.id) in self.erased else row for row in rows)

    def approve(self, number, on_record):
        """`on_record` has, by number, what the lake has shown as failing: checks' names, or Failures."""
        group = oracle_sets.group(self, self.deliveries[number])
        for member in group:
            member.is_judged = True
            if oracle_sets.is_incomplete(self, self.deliveries[number]):
                member.waived.add(oracle_sets.WAS_INCOMPLETE)
            elif failures := on_record[member.number]:
                member.waived |= self.feeds[member.feed].row_failures(member)
                member.waived |= {failure for failure in failures if isinstance(failure, str)}
                tied = member if member.state == "held" else None
                with self.supposing(group):
                    self._waive([failure for failure in failures if isinstance(failure, Failure)], tied)

    def approve_model(self, failures):
        self._waive(failures, None)

    def _waive(self, failures, tied):
        if unsampled := {failure[:2] for failure in failures if not failure.rows}:  # An erasure blanks them.
            failures = [*failures, *(one for one in self.trial_failures() if one[:2] in unsampled)]
        self.waivers += [(failure, tied) for failure in failures]

    def reject(self, number):
        delivery = self.deliveries[number]
        if delivery.is_pending:
            for member in oracle_sets.group(self, delivery):
                member.state = "rejected"
            return
        in_place = (other for other in self.feeds[delivery.feed].deliveries if other.place == delivery.place)
        for other in (*in_place, *oracle_sets.members(self, delivery)):
            other.is_written_off |= other.state == "recalled"

    def accept_hole(self, table, partition):
        if table in self.feeds:
            for name, feed in self.feeds.items():
                if name == table or (self.has_set and partition in feed.awaited()):
                    feed.accepted_holes.add(partition)
        for withdrawal in self.withdrawals:
            withdrawal.is_accepted |= (withdrawal.model, withdrawal.partition) == (table, partition)

    def recall(self, number, correction, rebuild, arrivals):
        delivery = self.deliveries[number]
        members = oracle_sets.members(self, delivery)
        alike = [
            member
            for member in members
            if member.state == delivery.state != "recalled" or (member.is_pending and delivery.is_pending)
        ]
        if correction:
            added = self._add(
                delivery.feed, delivery.name, self._without_erased(delivery.feed, correction), arrivals
            )
            added.place, added.is_correction = delivery.place, True
        for member in alike:
            was_published = member.state == "published"
            if correction and member is not delivery:
                member.state = "waiting" if was_published else member.state
            else:
                member.state = "recalled"
                self._mark_dirty(member)
            if not rebuild and (was_published or member.state == "recalled"):
                self.unbuilt |= self.downstream(member.feed)
            for model in self.downstream(member.feed):
                self.table(model).may_be_stale = True

    def _mark_dirty(self, delivery):
        for table in self.tables.values():
            for unit in table.units.values():
                unit.is_dirty |= delivery.number in unit.sources
                unit.may_be_dirty |= delivery.number in unit.lineage

    def recall_unit(self, model, partition, rebuild):
        unit = self.table(model).units.pop(partition)
        self.table(model).withdrawn.add(partition)
        self.withdrawals.append(Withdrawal(model, partition, unit.content, unit.recipe))
        for reader in self.downstream(model):
            self.table(reader).is_stale = self.table(reader).may_be_stale = True
            for other in self.table(reader).units.values():
                other.is_dirty = other.may_be_dirty = True
        self.unbuilt |= set() if rebuild else self.downstream(model)

    def amend(self, number, index, row):
        delivery = self.deliveries[number]
        delivery.amended[index] = row
        self.feeds[delivery.feed].revision += 1
        if delivery.is_pending:  # What was approved is not what it now has.
            delivery.waived &= {"resend", "repeat", oracle_sets.OUTSIDER, oracle_sets.WAS_INCOMPLETE}

    def erase(self, feed, id):
        self.erased.add((feed, id))
        for delivery in self.feeds[feed].deliveries:
            versions = (*enumerate(delivery.sent), *delivery.amended.items())
            self._blank_twins(delivery.sent, {index for index, row in versions if row and row.id == id})

    def _blank_twins(self, sent, lines):
        """The same bytes are the same file, whichever feed has it."""
        for twin in [other for other in self.deliveries if lines and other.sent == sent]:
            self._blank(twin, lines)

    def _blank(self, delivery, lines):
        feed = self.feeds[delivery.feed]
        feed.revision += 1
        delivery.sent = tuple(None if index in lines else row for index, row in enumerate(delivery.sent))
        if delivery.state == "published":  # An erasure reopens no verdict.
            delivery.waived |= feed.row_failures(delivery)
        for model in self.downstream(delivery.feed):
            self._withdraw_units(model, delivery)

    def _withdraw_units(self, model, delivery):
        table = self.table(model)
        table.may_be_stale = True
        for partition, unit in list(table.units.items()):
            if delivery.number in unit.sources or (
                delivery.number in unit.lineage and self.either("erased", model, partition)
            ):
                del table.units[partition]
                table.is_stale = True

    def edit(self, feed, contract, models):
        self.models = replace(self.models, **models)
        if contract:
            self.feeds[feed].contract = replace(self.feeds[feed].contract, **contract)
        self.replay(feed)

    def replay(self, feed):
        self.feeds[feed].revision += 1

    # The models.

    @contextmanager
    def supposing(self, published=(), gone=()):
        """Within the block, these are published in their places, and those are not."""
        states = [delivery.state for delivery in self.deliveries]
        revisions = [feed.revision for feed in self.feeds.values()]
        for delivery in sorted(published, key=lambda delivery: delivery.number):
            for other in self.feeds[delivery.feed].having("published"):
                other.state = "replaced" if other.place == delivery.place else other.state
            delivery.state = "published"
        for delivery in gone:
            delivery.state = "replaced"
        for delivery in (*published, *gone):
            self.feeds[delivery.feed].revision += self.feeds[delivery.feed].contract.is_folded
        try:
            yield
        finally:
            for delivery, state in zip(self.deliveries, states, strict=True):
                delivery.state = state
            for feed, revision in zip(self.feeds.values(), revisions, strict=True):
                feed.revision = revision

    def staged(self, is_trial=False):
        """Every model as the published deliveries give it. A trial leaves out only the surely withdrawn."""
        tables = {}
        for model in self.inputs:
            tables[model] = table = build(model, self.models, self.feeds, tables, self.table(model))
            for partition, unit in list(table.units.items()):
                if withdrawal := self._withdrawal_of(model, partition, unit, is_trial):
                    del table.units[partition]
                    table.withdrawn |= set() if withdrawal.is_accepted else {partition}
        return tables

    def _withdrawal_of(self, model, partition, unit, is_trial):
        published = self.table(model).units.get(partition)
        if published and published.recipe == unit.recipe and not published.may_be_dirty:
            return None
        own = [one for one in self.withdrawals if (one.model, one.partition) == (model, partition)]
        if same := [one for one in own if one.recipe == unit.recipe]:
            return same[-1]
        # The same rows may be other units. And what an erasure has changed is no fresh input.
        alike = [one for one in own if one.content == unit.content or (self.erased and not published)]
        if not alike or is_trial or not self.either("still withdrawn", model, partition):
            return None
        is_accepted = any(one.is_accepted for one in alike) and not self.either(
            "asks again", model, partition
        )
        self.withdrawals.append(Withdrawal(model, partition, unit.content, unit.recipe, is_accepted))
        return self.withdrawals[-1]

    def failures(self, tables):
        """The failures in these staged models that no approval covers."""
        waived = {failure for failure, tied in self.waivers if not tied or tied.state == "published"}
        return {unit.failure for table in tables.values() for unit in table.units.values()} - {None, *waived}

    def trial_failures(self):
        return self.failures(self.staged(is_trial=True))

    def stands(self, failure):
        """Whether the published unit fails in all these rows, so that nothing need check it again."""
        unit = self.table(failure.model).units.get(failure.partition)
        return bool(unit and unit.failure) and failure.rows <= unit.failure.rows

    def may_be_withdrawn(self, failure):
        return any((one.model, one.partition) == failure[:2] for one in self.withdrawals)

    def freeze(self, staged, moved):
        """Work out which models stay as they were. `moved` names the feeds whose rows have just changed."""
        self.failing = {
            failure.model
            for failure in self.failures(staged)
            if failure.model not in self.unbuilt
            and (not self.stands(failure) or self.either("audited", failure))
        }
        # No two reports may disagree. Beyond that, a model may wait with a failing one or go on;
        # and so may a dirty one, with those that this step does not rebuild.
        read = {table for model in self.failing for table in self.inputs[model]}
        self.frozen = self.unbuilt | self.failing | self.downstream(*moved & read)
        dirty = {model for model in self.inputs if self.unbuilt and self.table(model).may_be_stale}
        others = (self.inputs.keys() if self.failing else dirty) - self.frozen
        self.frozen |= {model for model in others if self.either("waits", model)}
        self.frozen |= self.downstream(*self.frozen)

    def publish(self, staged, taken_from):
        """Rebuild the models that are not frozen. `taken_from` names the feeds that a recall has changed."""
        for model, inputs in self.inputs.items():
            if model not in self.frozen:
                self.tables[model] = staged[model]
            elif not taken_from.isdisjoint(inputs):
                self.table(model).is_stale = self.table(model).may_be_stale = True
            table = self.table(model)
            table.filled = {partition for partition, unit in table.units.items() if unit.rows}
