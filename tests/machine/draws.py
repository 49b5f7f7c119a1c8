"""Drawing a project, and then steps that make sense in the oracle's state. A step is a call on a Trial."""

from dataclasses import replace
from datetime import datetime

from machine import oracle_sets
from machine.oracle_models import Models
from machine.oracle_tables import MONTHS, SENDERS, UNREADABLE, Contract, Row

DAYS = (2, 4, 6, 8)
CAPS = (10, 20, 99)
BALLAST = 6


class Draws:
    def __init__(self, random):
        self._random = random
        self._last = None
        self._branch_edit = None
        has_items, has_senders = self._chance(0.55), self._chance(0.4)
        link = random.choice(["feed", "feed", "references", "references", "join"]) if has_items else ""
        sales = replace(self._contract(has_senders), references=link == "feed")
        has_set = has_items and self._chance(0.5)
        items = self._contract(has_senders if has_set else self._chance(0.2)) if has_items else None
        if link == "join":  # The model reads it whole.
            items = replace(items, partitioned=False, monthly=False, waits_for_all=False)
        models = Models(random.choice(CAPS), has_mean=self._chance(0.25), sold=link * (link != "feed"))
        self.project = {"sales": sales, "items": items, "models": models, "has_set": has_set}
        self.is_layered = sales.is_folded and self._chance(0.5)
        """Whether folds keep their changes in layers, as those of large tables do."""

    def step(self, trial):
        """Return the name of a Trial's method, and its arguments."""
        self._trial, self._oracle = trial, trial.oracle
        oracle, last = trial.oracle, self._last
        pending, published = oracle.having("held", "waiting"), oracle.having("published")
        is_up = trial.export and trial.export.is_up
        # A step is too dear to spend on gc five times running.
        weights = {
            self._deliver: 7,
            self._resend: 3,
            self._approve: 4 * bool(pending),
            self._approve_model: 3 * bool(trial.seen and trial.seen.refused),
            self._reject: 2 * bool(pending or oracle.having("recalled")),
            self._accept_hole: 2 * bool(self._holes()),
            self._recall: 1.5 * min(len(published), 3) + bool(pending),
            self._recall_unit: 2 * bool(self._units()),
            self._amend: 2 * bool(self._quarantined()),
            self._erase: 1.2,
            self._edit: 3 + 6 * (last == "branch"),
            self._branch: 1.2 * bool(published),
            self._rename: 1.2 * (not trial.branch_check),
            lambda: ("drop_branch",): 0.3 * bool(trial.branch_check),
            lambda: ("gc",): (last != "gc") + 3 * (last == "compact"),
            lambda: ("compact",): 1.2 * (last != "compact"),
            lambda: ("run",): 4 * bool(oracle.unbuilt),
            lambda: ("stop_warehouse" if is_up else "start_warehouse",): (1.5 if is_up else 6)
            * bool(trial.export),
        }
        [draw] = self._random.choices(list(weights), list(weights.values())) if last else [self._deliver]
        self._last, *arguments = draw()
        return self._last, arguments

    def _deliver(self):
        """Names fall anywhere among the earlier ones, so with `as_of` many deliveries are late."""
        oracle, choice, files = self._oracle, self._random.choice, {}
        for number in range(len(oracle.deliveries), len(oracle.deliveries) + choice([1, 1, 1, 2, 2, 3])):
            name, sender = f"2020-06-0{choice(DAYS)}_{number}.csv", choice(SENDERS)
            is_for_all = self._chance(0.8) if oracle.has_set else not self._last
            for feed in oracle.feeds if is_for_all else [choice(["sales", *oracle.feeds])]:
                folder = f"{sender}/" * oracle.feeds[feed].contract.has_senders
                files[f"{feed}/{folder}{name}"] = self._rows(feed)
        return "deliver", files

    def _resend(self):
        oracle = self._oracle
        lonely = [
            one for one in oracle.deliveries if oracle.has_set and len(oracle_sets.members(oracle, one)) < 2
        ]
        if lonely and self._chance(0.6):
            member = self._random.choice(lonely)
            [feed] = oracle.feeds.keys() - {member.feed}
            return "deliver", {f"{feed}/{member.name}": self._rows(feed)}
        earlier, files = self._random.choice(oracle.deliveries), {}
        for feed in oracle.feeds if oracle.has_set and self._chance(0.4) else [earlier.feed]:
            sent, new = oracle.last_taken.get((feed, earlier.name)) or self._rows(feed), self._rows(feed)
            rows = self._random.choice([new, new, sent + new[:1], sent, *[sent] * oracle.has_set])
            name = earlier.name
            if rows == sent and self._chance(0.2 if oracle.has_set else 0.7):
                name = f"{earlier.sender}/2020-06-09_{len(oracle.deliveries)}.csv".lstrip("/")
            files[f"{feed}/{name}"] = rows
        return "deliver", files

    def _approve(self):
        return "approve", self._pick("held", "waiting").number

    def _approve_model(self):
        return "approve_model", self._random.choice(sorted(self._trial.seen.refused))

    def _reject(self):
        return "reject", self._pick("held", "waiting", "recalled").number

    def _accept_hole(self):
        return "accept_hole", *self._random.choice(self._holes())

    def _holes(self):
        """Those that no delivery stands for; the others are accepted by rejecting that delivery."""
        oracle = self._oracle
        holes = [(model, name) for model in oracle.inputs for name in sorted(oracle.table(model).withdrawn)]
        for name, feed in oracle.feeds.items():
            holes += [
                (name, month) for month, hole in sorted(feed.holes().items()) if hole.cause == "missing"
            ]
        return holes

    def _recall(self):
        is_any_state = self._chance(0.25) or not self._oracle.having("published")
        delivery = self._pick("published", *["held", "waiting", "recalled"] * is_any_state)
        if "items" in self._oracle.feeds and self._chance(0.3):
            delivery = self._random.choice(self._oracle.feeds["items"].having("published") or [delivery])
        correction = self._rows(delivery.feed) if self._chance(0.35) else None
        is_needless = delivery.state == "recalled" or correction == delivery.sent
        return "recall", delivery.number, None if is_needless else correction, self._chance(0.7)

    def _recall_unit(self):
        return "recall_unit", *self._random.choice(self._units()), self._chance(0.7)

    def _units(self):
        tables = self._oracle.tables
        return [(model, name) for model in sorted(tables) for name in sorted(tables[model].units)]

    def _amend(self):
        delivery, index, row = self._random.choice(self._quarantined())
        unerased = [id for id in range(1, 9) if (delivery.feed, id) not in self._oracle.erased]
        id = self._random.choice(unerased[:4]) if row.id == UNREADABLE else row.id
        return "amend", delivery.number, index, row._replace(id=id, amount=self._random.choice([3, 4, 4, -1]))

    def _quarantined(self):
        return [
            (delivery, index, row)
            for delivery in self._oracle.having("published", "held")
            for index, row in delivery.lines.items()
            if not self._oracle.feeds[delivery.feed].contract.is_valid(row)
        ]

    def _erase(self):
        delivery = self._random.choice(self._oracle.deliveries)
        ids = [row.id for row in delivery.rows if row.id != UNREADABLE and row.id < 10]
        return "erase", delivery.feed, self._random.choice(ids or [1])

    def _edit(self):
        edit, self._branch_edit = self._branch_edit if self._last == "branch" else None, None
        return "edit", *(edit or self._change())

    def _branch(self):
        self._branch_edit = self._change()
        return "branch", *self._branch_edit

    def _change(self):
        oracle, choice = self._oracle, self._random.choice
        is_over_cap = any("under_cap" in (report.reason or "") for report in self._trial.seen.status.held)
        if self._chance(0.8 if is_over_cap else 0.4):
            edits = [{"cap": choice([cap for cap in CAPS if cap != oracle.models.cap])}]
            if "recent" in oracle.inputs:
                edits += [{"factor": 3 - oracle.models.factor}, {"lookback": 3 - oracle.models.lookback}]
            return "sales", None, choice(edits)
        feed = choice(["sales", *oracle.feeds])
        contract = oracle.feeds[feed].contract
        edits = [{"most": 15 - contract.most}] * 2
        edits += [{"snapshot": not contract.snapshot}, {"deletes": not contract.deletes}] * contract.is_folded
        edits += [{"track": () if contract.track else ("amount",)}] * (contract.mode == "scd2")
        return feed, choice(edits), None

    def _rename(self):
        oracle = self._oracle
        has_senders = any(feed.contract.has_senders for feed in oracle.feeds.values())
        names = {*oracle.feeds, *oracle.inputs, *SENDERS[:has_senders]} - self._trial.names.renamed
        return ("rename", self._random.choice(sorted(names))) if names else ("run",)

    def _contract(self, has_senders):
        mode = self._random.choice(
            ["append", "replace", "replace", "merge", "merge", "scd2", "append", "scd2"]
        )
        is_folded, partitioned = mode in ("merge", "scd2"), self._chance(0.55)
        key = self._random.choice([("id",), ("id", "month")] if is_folded else [(), ("id", "month")])
        return Contract(
            mode,
            key + ("sender",) * bool(key and has_senders and self._chance(0.4)),
            versioned=bool(key) and self._chance(0.4),
            track=("amount",) if mode == "scd2" and self._chance(0.5) else (),
            snapshot=is_folded and self._chance(0.35),
            deletes=is_folded and self._chance(0.4),
            dated=self._chance(0.6),
            partitioned=partitioned,
            monthly=partitioned and self._chance(0.35),
            has_senders=has_senders,
            waits_for_all=has_senders and partitioned and self._chance(0.5),
            most=self._random.choice([6, 9]),
        )

    def _rows(self, feed):
        """Few values, so that keys, times and rows often meet again."""
        choice, contract = self._random.choice, self._oracle.feeds[feed].contract
        is_layered = self.is_layered and feed == "sales"
        span = MONTHS[:2] if is_layered or (contract.waits_for_all and not contract.monthly) else MONTHS
        months = self._random.sample(span, choice([1, 1, 2]))
        ids = self._random.sample(range(1, 5 if "month" in contract.key else 4), choice([1, 2, 2, 3, 3]))
        # The first files are sound and agree, so that later steps have something to spoil.
        notes = ["a", "a", "b", None] if feed == "sales" else [choice("ab")]
        notes = notes if self._last else ["a"]
        ops = "UUUD" if contract.is_folded else "U"
        rows = [
            Row(
                id,
                choice(months),
                choice([1, 1, 2, 2, 5, 8]),
                choice(notes),
                self._time(contract),
                choice(ops),
            )
            for id in ids
        ]
        for chance, fault in [
            (0.08, {"amount": -1}),
            (0.15, {"amount": UNREADABLE}),
            (0.05, {"id": UNREADABLE}),
        ]:
            if self._last and self._chance(chance):
                rows[0] = rows[0]._replace(**fault)
        if self._chance(0.1):
            rows.append(rows[-1])
        if self._chance(0.4 if contract.versioned else 0.04):
            rows.append(rows[-1]._replace(amount=choice([1, 2]), changed=self._time(contract)))
        if is_layered and self._chance(0.9 if contract.snapshot or not self._oracle.deliveries else 0.2):
            rows += [
                row for month in months for row in _ballast(month if contract.partitioned else MONTHS[0])
            ]
        return tuple(rows)

    def _time(self, contract):
        return datetime(2020, 6, self._random.choice([1, 3, 4, 7]) if contract.versioned else 1)

    def _pick(self, *states):
        return self._random.choice(self._oracle.having(*states))

    def _chance(self, share):
        return self._random.random() < share


def _ballast(month):
    """Rows that never change, so that the changes stay small beside them."""
    first = 10 * (1 + MONTHS.index(month))
    return [Row(first + offset, month, 0) for offset in range(BALLAST)]
