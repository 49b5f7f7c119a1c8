"""The state machine: it draws a contract, then steps that make sense in the oracle's state."""

import tempfile
from collections import Counter
from contextlib import ExitStack
from datetime import datetime
from random import Random
from unittest import mock

from hypothesis import HealthCheck, Phase, note, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test
from machine.oracle import MONTHS, Models
from machine.oracle_tables import UNREADABLE, Contract, Row
from machine.trial import Trial

from lakegate.models import fold_task

STEPS = 7
BATCH = 8
"""After about this many examples Hypothesis starts to replay prefixes of earlier ones."""
DAYS = (2, 4, 6, 8)
BALLAST = 6


def run_sequences(count, first_seed, base_settings=dict, tally=None):
    """`base_settings()` gives each sequence its `catalog` and `storage`, which must be empty."""
    tally = Counter() if tally is None else tally
    for done in range(0, count, BATCH):
        options = settings(
            max_examples=min(BATCH, count - done),
            stateful_step_count=STEPS,
            deadline=None,
            database=None,
            phases=[Phase.generate],  # No shrinking: sequences are short, and each try costs seconds.
            suppress_health_check=list(HealthCheck),
        )
        name = f"{first_seed}/{done}"
        machine = seed(name)(lambda name=name: Machine(name, base_settings(), tally))
        run_state_machine_as_test(machine, settings=options)
    return tally


class Machine(RuleBasedStateMachine):
    """One rule chooses among the steps by weight: a step is too dear to spend on gc five times running."""

    def __init__(self, name, base_settings, tally):
        super().__init__()
        self._name = name
        self._settings = base_settings
        self._tally = tally
        self._stack = ExitStack()
        self._last = None

    @initialize(number=st.integers(0, 2**64))
    def start(self, number):
        # Hypothesis opens every run with the same few numbers, so the batch's name is mixed in.
        self.random = random = Random(f"{self._name}/{number}")
        contract, models = self._contract(), Models(cap=random.choice([15, 25, 99]))
        # MOST_CHANGED stays under 1, as it is in earnest, and rows that never change keep the changes small.
        self._is_layered = contract.mode in ("merge", "scd2") and self._chance(0.6)
        limits = {"SMALL_ROWS": 1, "MOST_CHANGED": 0.99, "MOST_LAYERS": random.choice([2, 64])}
        if self._is_layered:
            self._stack.enter_context(mock.patch.multiple(fold_task, **limits))
            note(f"# with {limits}")
        note(f"trial = Trial(root, {contract}, {models})")
        root = self._stack.enter_context(tempfile.TemporaryDirectory(prefix="machine-"))
        self.trial = Trial(root, contract, models, self._settings)
        self._tally[contract.mode] += 1
        self._deliver()

    @rule()
    def step(self):
        having, contract = self.trial.oracle.having, self.trial.oracle.contract
        holes = set(self.trial.oracle.holes().values())
        weights = {
            self._deliver: 6,
            self._resend: 3,
            self._approve: 4 * bool(having("held", "waiting")),
            self._reject: 2 * bool(having("held", "waiting") or "recalled" in holes),
            self._accept_hole: 3 * bool(self._skipped()),
            self._recall: 2 * min(len(having("published")), 3),
            self._edit_contract: 2,
            self._edit_model: 1 + contract.partitioned,
            self._gc: 1 * (self._last != "gc"),
            self._run: 3 * (self._last == "recall"),
        }
        self.random.choices(list(weights), list(weights.values()))[0]()

    def teardown(self):
        self._tally["sequences"] += self._last is not None
        self._stack.close()

    def _do(self, step, *arguments):
        note(f"trial.{step}({', '.join(map(repr, arguments))})")
        self._last = step
        self._tally.update([step, "steps"])
        getattr(self.trial, step)(*arguments)

    def _deliver(self):
        """Names fall anywhere among the earlier ones, so with `as_of` many deliveries are late."""
        files, first = {}, len(self.trial.oracle.deliveries)
        for number in range(first, first + self.random.choice([1, 1, 1, 2, 2, 3])):
            files[f"2020-06-0{self.random.choice(DAYS)}_{number}.csv"] = self._rows()
        self._do("deliver", files)

    def _resend(self):
        earlier = self.random.choice(self.trial.oracle.deliveries)
        rows = self.random.choice([self._rows(), self._rows(), earlier.rows + self._rows()[:1], earlier.rows])
        is_renamed = rows == earlier.rows and self._chance(0.7)
        name = f"2020-06-09_{len(self.trial.oracle.deliveries)}.csv" if is_renamed else earlier.name
        self._do("deliver", {name: rows})

    def _approve(self):
        self._do("approve", self._pick("held", "waiting"))

    def _reject(self):
        self._do("reject", self._pick("held", "waiting", "recalled"))

    def _accept_hole(self):
        self._do("accept_hole", self.random.choice(self._skipped()))

    def _skipped(self):
        """The holes that no delivery stands for; the others are accepted by rejecting that delivery."""
        oracle = self.trial.oracle
        named = {month for delivery in oracle.having("held", "waiting") for month in delivery.months}
        return sorted({month for month, cause in oracle.holes().items() if cause == "missing"} - named)

    def _recall(self):
        correction = self._rows() if self._chance(0.3) else None
        states = ["published", *["recalled"] * (not correction)]
        self._do("recall", self._pick(*states), correction, self._chance(0.7))

    def _edit_contract(self):
        contract = self.trial.oracle.contract
        edits = [{"most": 15 - contract.most}] * 2
        if contract.mode in ("merge", "scd2"):
            edits.append({"snapshot": not contract.snapshot})
        if contract.mode == "scd2":
            edits.append({"track": () if contract.track else ("amount",)})
        self._do("edit", self.random.choice(edits))

    def _edit_model(self):
        models = self.trial.oracle.models
        edits = [{"cap": self.random.choice([cap for cap in (15, 25, 99) if cap != models.cap])}]
        if self.trial.oracle.contract.partitioned:
            edits += [{"factor": 3 - models.factor}, {"lookback": 3 - models.lookback}]
        self._do("edit", None, self.random.choice(edits))

    def _gc(self):
        self._do("gc")

    def _run(self):
        self._do("deliver", {})

    def _contract(self):
        mode = self.random.choice(["append", "replace", "merge", "merge", "scd2", "scd2"])
        is_folded, partitioned = mode in ("merge", "scd2"), self._chance(0.55)
        key = self.random.choice([("id",), ("id",), ("id", "month")] if is_folded else [(), ("id", "month")])
        return Contract(
            mode,
            key,
            versioned=bool(key) and self._chance(0.4),
            track=("amount",) if mode == "scd2" and self._chance(0.5) else (),
            snapshot=is_folded and self._chance(0.4),
            dated=self._chance(0.6),
            partitioned=partitioned,
            monthly=partitioned and self._chance(0.4),
            most=self.random.choice([6, 9]),
        )

    def _rows(self):
        """Few values, so that keys, times and rows often meet again."""
        choice, contract = self.random.choice, self.trial.oracle.contract
        months = self.random.sample(MONTHS[:2] if self._is_layered else MONTHS, choice([1, 1, 2]))
        ids = self.random.sample(range(1, 4 if contract.key == ("id",) else 5), choice([1, 2, 2, 3, 3]))
        rows = [
            Row(id, choice(months), choice([1, 1, 2, 2, 5, 8]), choice(["a", "a", None]), self._time())
            for id in ids
        ]
        faults = [
            (0.10, {"amount": -1}),
            (0.15, {"amount": UNREADABLE}),
            (0.05, {"id": UNREADABLE}),
        ]
        for chance, fault in faults:
            if self._chance(chance):
                rows[0] = rows[0]._replace(**fault)
        if self._chance(0.1):
            rows.append(rows[-1])
        if self._chance(0.4 if contract.versioned else 0.05):
            rows.append(rows[-1]._replace(amount=choice([1, 2]), changed=self._time()))
        if self._is_layered and self._chance(0.9 if contract.snapshot or not self._last else 0.2):
            rows += [
                row for month in months for row in _ballast(month if contract.partitioned else MONTHS[0])
            ]
        return tuple(rows)

    def _time(self):
        day = self.random.choice([1, 3, 4, 7]) if self.trial.oracle.contract.versioned else 1
        return datetime(2020, 6, day)

    def _pick(self, *states):
        return self.random.choice(self.trial.oracle.having(*states)).number

    def _chance(self, share):
        return self.random.random() < share


def _ballast(month):
    first = 10 * (1 + MONTHS.index(month))
    return [Row(first + offset, month, 0, "a", datetime(2020, 6, 1)) for offset in range(BALLAST)]
