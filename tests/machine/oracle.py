"""What a lake of one feed and two models should do, in plain Python. It shares no code with Lakegate."""

from dataclasses import dataclass, field
from datetime import datetime

from machine.oracle_tables import UNREADABLE, Contract, Row, feed_table

MONTHS = ("2020-01", "2020-02", "2020-03", "2020-04")
KEY_CONFLICT = "key conflict"
OVER_CAP = "over cap"


@dataclass(frozen=True)
class Models:
    """`total` sums the table and may not pass `cap`; `recent` sums a month and the `lookback` before it."""

    cap: int = 30
    factor: int = 1
    lookback: int = 1


@dataclass(eq=False)
class Delivery:
    number: int
    name: str
    rows: tuple[Row, ...]
    place: tuple[datetime, int]
    state: str = "held"
    is_correction: bool = False
    is_written_off: bool = False
    judged_on: object = None
    failures: set[str] = field(default_factory=set)
    failed_total: object = None
    waived: set[str] = field(default_factory=set)

    @property
    def time(self):
        return self.place[0]

    @property
    def months(self):
        return {row.month for row in self.rows}


@dataclass
class Oracle:
    contract: Contract
    models: Models
    deliveries: list[Delivery] = field(default_factory=list)
    last_taken: dict[str, tuple[Row, ...]] = field(default_factory=dict)
    accepted_holes: set[str] = field(default_factory=set)
    total: list[tuple[int, int]] = field(default_factory=list)
    recent: dict[str, int] = field(default_factory=dict)
    sources: dict[str | None, set[Delivery]] = field(default_factory=dict)
    """For each month of `recent`, and for `total` under None: the deliveries whose rows it was built from."""
    built_from: set[Delivery] = field(default_factory=set)
    waivers: list[tuple[object, Delivery | None]] = field(default_factory=list)
    """An approval covers that very total, for as long as the delivery that it released is published."""
    audited: tuple[object, ...] = ()
    audits_same_rows: bool = True
    """Whether `total` is checked again when other deliveries give it the same rows. Either is right."""

    def having(self, *states):
        return _in_order(delivery for delivery in self.deliveries if delivery.state in states)

    def table(self):
        return [row for row, _ in feed_table(self.contract, self.having("published"))]

    def holes(self):
        if not self.contract.partitioned:
            return {}
        present = {row[1] for row in self.table()}
        holes = {month: "held" for delivery in self.having("held", "waiting") for month in delivery.months}
        if self.contract.monthly and present:
            given_up = [
                delivery
                for delivery in self.deliveries
                if delivery.state == "rejected" or delivery.is_written_off
            ]
            accepted = self.accepted_holes.union(*(delivery.months for delivery in given_up))
            holes |= {
                month: "missing"
                for month in MONTHS
                if min(present) < month < max(present) and month not in accepted
            }
        corrected = {delivery.place for delivery in self.having("published")}
        for delivery in self.having("recalled"):
            if not delivery.is_written_off and delivery.place not in corrected:
                holes |= dict.fromkeys(delivery.months, "recalled")
        return {month: cause for month, cause in holes.items() if month not in present}

    def receive(self, files, arrivals):
        for name, rows in sorted(files.items()):
            earlier = [delivery for delivery in self.deliveries if delivery.name == name]
            is_known = rows in (self.last_taken.get(name), earlier and earlier[-1].rows)
            self.last_taken[name] = rows
            if is_known:
                continue
            number = len(self.deliveries)
            time = datetime.fromisoformat(name[:10]) if self.contract.dated else arrivals[number]
            replaces = earlier and (self.contract.dated or self.contract.mode == "append")
            self.deliveries.append(
                Delivery(number, name, rows, earlier[-1].place if replaces else (time, number))
            )
        self.settle()

    def approve(self, number):
        delivery = self.deliveries[number]
        if OVER_CAP in delivery.failures:
            self.waivers.append((delivery.failed_total, delivery if delivery.state == "held" else None))
        delivery.waived |= delivery.failures
        delivery.judged_on = None
        self.settle()

    def reject(self, number):
        delivery = self.deliveries[number]
        if delivery.state == "recalled":
            delivery.is_written_off = True
        else:
            delivery.state = "rejected"
        self.settle()

    def accept_hole(self, month):
        self.accepted_holes.add(month)
        self.settle()

    def recall(self, number, correction, rebuild):
        delivery = self.deliveries[number]
        is_first, delivery.state = delivery.state != "recalled", "recalled"
        if correction:
            number = len(self.deliveries)
            self.deliveries.append(
                Delivery(number, delivery.name, correction, delivery.place, is_correction=True)
            )
        self.settle(rebuild or not is_first)

    def edit(self, contract, models):
        """Returns whether the edit passes its audit. If not, this oracle is of no further use."""
        is_new = (contract, models.cap) != (self.contract, self.models.cap)
        self.contract, self.models = contract, models
        published = self.having("published")
        for delivery in published:
            failures = self._row_failures(delivery) | self._key_failures(
                delivery, set(published) - {delivery}
            )
            if failures - delivery.waived:
                return False
        return self.settle() or not is_new

    def settle(self, rebuild=True):
        """Judge all that is pending and publish what passes. Returns whether the models are up to date."""
        pending = self.having("held", "waiting")
        # A delivery that a model turned down stands aside until the new ones have been judged.
        due = [delivery for delivery in pending if delivery.judged_on is None]
        while True:
            has_passed = self._judge(due, rebuild)
            inputs = (self.contract, self.models, self.having("published"))
            due = [
                delivery
                for delivery in self.having("held")
                if has_passed or delivery.judged_on not in (None, inputs)
            ]
            if not due:
                break
        is_sound = self._passes(self.having("published"))
        if is_sound and rebuild:
            self._build()
        return is_sound

    def _judge(self, due, rebuild):
        published = self.having("published")
        passed = self._gate(due, published)
        if passed and not (rebuild and self._passes(_joined(published, passed))):
            if rebuild and self._sum(published)[0] <= self.models.cap:
                culprit = self._blame(published, passed)
                return self._judge([delivery for delivery in due if delivery is not culprit], rebuild)
            for delivery in passed:
                delivery.state, delivery.failures = "waiting", {OVER_CAP} if rebuild else set()
                delivery.failed_total = self._sum(_joined(published, passed))
            return False
        for delivery in passed:
            delivery.state = "published"
        for delivery in passed:
            for other in self.having("published", "held", "waiting"):
                if other.place == delivery.place and other.number < delivery.number:
                    other.state = "replaced"
        return bool(passed)

    def _blame(self, published, passed):
        count = next(
            size for size in range(1, len(passed) + 1) if not self._passes(_joined(published, passed[:size]))
        )
        culprit = passed[count - 1]
        culprit.failures, culprit.failed_total = {OVER_CAP}, self._sum(_joined(published, passed[:count]))
        culprit.judged_on = (self.contract, self.models, published)
        return culprit

    def _gate(self, due, published):
        passed = []
        for delivery in due:
            standing = _joined(published, passed)
            others = [other for other in standing if other.place != delivery.place]
            delivery.failures = self._row_failures(delivery) | self._key_failures(delivery, others)
            delivery.failures |= self._resend_failures(delivery, standing)
            delivery.failures -= delivery.waived
            delivery.state, delivery.judged_on = "held", None
            if not delivery.failures:
                passed.append(delivery)
        return passed

    def _row_failures(self, delivery):
        contract, rows = self.contract, delivery.rows
        valid = [row for row in rows if contract.is_valid(row)]
        rules = {
            "mostly quarantined": len(valid) * 2 < len(rows),
            "negative": any(row.amount < 0 for row in valid),
            "unreadable key": contract.snapshot and any(UNREADABLE in contract.key_of(row) for row in rows),
            KEY_CONFLICT: contract.has_conflict(rows),
        }
        return {name for name, fails in rules.items() if fails}

    def _key_failures(self, delivery, others):
        contract = self.contract
        if contract.mode != "append" or not contract.key:
            return set()
        taken = {contract.key_of(row) for other in others for row in contract.accepted(other.rows)}
        return {KEY_CONFLICT for row in contract.accepted(delivery.rows) if contract.key_of(row) in taken}

    def _resend_failures(self, delivery, standing):
        if self.contract.mode != "append":
            return set()
        known = (
            standing if delivery.is_correction else standing + self.having("rejected", "recalled", "replaced")
        )
        failures = {
            "repeat" for other in known if other.rows == delivery.rows and other.name != delivery.name
        }
        if not (self.contract.dated or delivery.is_correction):
            earlier = [
                other for other in standing if other.place == delivery.place and other.state == "published"
            ]
            failures |= {"rewritten" for other in earlier if delivery.rows[: len(other.rows)] != other.rows}
        return failures

    def _sum(self, deliveries):
        table = feed_table(self.contract, deliveries)
        return sum(row[2] for row, _ in table), len(table)

    def _passes(self, deliveries):
        total = self._sum(deliveries)
        if total[0] <= self.models.cap:
            return True
        if any(total == waived and tied in (None, *deliveries) for waived, tied in self.waivers):
            return True
        return not self.audits_same_rows and self.audited == self._audit_of(deliveries)

    def _audit_of(self, deliveries):
        return self.models.cap, sorted(repr(row) for row, _ in feed_table(self.contract, deliveries))

    def _build(self):
        self.built_from = set(self.having("published"))
        table = feed_table(self.contract, self.having("published"))
        self.audited = self._audit_of(self.having("published"))
        self.total = [(sum(row[2] for row, _ in table), len(table))] if table else []
        self.sources = {None: {source for _, source in table}}
        present = {row[1] for row, _ in table} if self.contract.partitioned else set()
        before, self.recent = self.recent, {}
        for month in present:
            # A held delivery never withdraws a partition that is already published.
            holes = {hole for hole, cause in self.holes().items() if cause != "held" or month not in before}
            window = sorted(earlier for earlier in present | holes if earlier <= month)[
                -1 - self.models.lookback :
            ]
            if holes.isdisjoint(window):
                self.recent[month] = self.models.factor * sum(row[2] for row, _ in table if row[1] in window)
                self.sources[month] = {source for row, source in table if row[1] in window}


def _in_order(deliveries):
    return sorted(deliveries, key=lambda delivery: (delivery.place, delivery.number))


def _joined(published, passed):
    return _in_order({delivery.place: delivery for delivery in [*published, *passed]}.values())
