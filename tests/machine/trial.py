"""A real lake and the oracle, taken through the same steps and compared after each."""

import copy
import warnings
from collections import Counter
from dataclasses import replace

import pytest
from machine.oracle import KEY_CONFLICT, Oracle
from machine.oracle_tables import Row
from projects import Project, as_csv

from lakegate import DirtyWarning, RefusedError, UsageError

REASON = "on trial"


class Trial:
    def __init__(self, root, contract, models, settings=None):
        self.project = Project(root, {"retain": "0s", "threads": 1, **(settings or {})})
        self.lake = self.project.lake
        self.oracle = Oracle(contract, models)
        self.ids = []
        self.arrivals = []
        self.commit = 0
        self.tables = None
        self._define(contract, models)

    def deliver(self, files):
        """New, late or resent files, or none, taken by one run."""
        for name, rows in files.items():
            self.project.drop("sales", name, _csv(rows))
        result = self.lake.run()
        self._compare(result, lambda oracle: oracle.receive(files, self.arrivals))

    def approve(self, number):
        failures = self.oracle.deliveries[number].failures
        if failures and KEY_CONFLICT not in failures:
            result = self.lake.approve(self.ids[number], reason=REASON)
            self._compare(result, lambda oracle: oracle.approve(number))
            return
        with pytest.raises(RefusedError if failures else UsageError):
            self.lake.approve(self.ids[number], reason=REASON)
        self._compare(None, lambda oracle: None)

    def reject(self, number):
        self._compare(self.lake.reject(self.ids[number], reason=REASON), lambda oracle: oracle.reject(number))

    def accept_hole(self, month):
        result = self.lake.reject(f"refined.sales@{month}", reason=REASON)
        self._compare(result, lambda oracle: oracle.accept_hole(month))

    def recall(self, number, correction=None, rebuild=True):
        content = correction and _csv(correction).encode()
        result = self.lake.recall(self.ids[number], reason=REASON, replace_with=content, rebuild=rebuild)
        self._compare(result, lambda oracle: oracle.recall(number, correction, rebuild))

    def edit(self, contract=None, models=None):
        """An edit that is refused must leave the tables alone; it is then undone."""
        contract = replace(self.oracle.contract, **(contract or {}))
        models = replace(self.oracle.models, **(models or {}))
        self._define(contract, models)
        result = self.lake.run()
        passes = [fork.edit(contract, models) for fork in self._forks()]
        if all(passes) or (any(passes) and not result.refused):
            self._compare(result, lambda oracle: oracle.edit(contract, models))
            return
        assert result.refused
        assert self._read()[0] == self.tables
        self.commit = result.commit or self.commit
        self._define(self.oracle.contract, self.oracle.models)
        self.deliver({})

    def gc(self):
        self.lake.gc()
        self._compare(None, lambda oracle: None)

    def _define(self, contract, models):
        self.project.define(sales=_feed(contract))
        self.project.model(
            "serving.total",
            "select sum(amount)::bigint as amount, count(*) as n from refined.sales having count(*) > 0",
            checks=[{"name": "under_cap", "expect": f"amount <= {models.cap}"}],
        )
        if contract.partitioned:
            self.project.model(
                "serving.recent",
                f"select month, ({models.factor} * sum(sum(amount)) over (order by month))::bigint as amount "
                "from refined.sales group by month",
                partition_by="month",
                lookback=models.lookback,
            )

    def _forks(self):
        return [replace(copy.deepcopy(self.oracle), audits_same_rows=audits) for audits in (True, False)]

    def _compare(self, result, step):
        deliveries, status = self.lake.deliveries(), self.lake.status()
        self.ids = [delivery.id for delivery in deliveries]
        self.arrivals = [delivery.arrived.replace(tzinfo=None) for delivery in deliveries]
        tables, warned = self._read()
        states = [delivery.state for delivery in deliveries]
        forks = self._forks()
        for fork in forks:
            step(fork)
        agreeing = (
            fork
            for fork in forks
            if (_states(fork), _tables(fork), _is_stale(fork)) == (states, tables, warned)
        )
        self.oracle = oracle = next(agreeing, forks[0])
        _same("states", states, _states(oracle), [delivery.reason for delivery in deliveries])
        for name, expected in _tables(oracle).items():
            _same(name, tables[name], expected)
        _same(
            "holes",
            {hole.partition for hole in status.holes if hole.table == "refined.sales"},
            set(oracle.holes()),
        )
        self._compare_counts(deliveries)
        self._compare_dirt(status.dirty, warned)
        self._compare_commits(result, status.commit or 0, tables)

    def _compare_counts(self, reports):
        contract = self.oracle.contract
        for report, delivery in zip(reports, self.oracle.deliveries, strict=True):
            assert (
                report.rows_accepted + report.rows_quarantined == report.rows_received == len(delivery.rows)
            )
            if delivery.state == "published":
                _same("accepted", report.rows_accepted, len(contract.accepted(delivery.rows)))

    def _compare_dirt(self, units, warned):
        """A folded table's lineage may also reach deliveries whose rows were overwritten."""
        oracle = self.oracle
        recalled = set(oracle.having("recalled"))
        dirty = {unit.partition for unit in units}
        certain = {partition for partition, sources in oracle.sources.items() if sources & recalled}
        assert all(unit.dataset.startswith("serving.") for unit in units)
        assert bool(dirty) == warned
        if oracle.contract.mode in ("merge", "scd2") and _is_stale(oracle):
            _same("dirty", dirty & certain, certain)
        else:
            _same("dirty", dirty, certain)

    def _compare_commits(self, result, commit, tables):
        new_commit = result and result.commit
        assert commit == (new_commit or self.commit)
        assert commit - self.commit == bool(new_commit)
        assert new_commit or self.tables in (None, tables)
        self.commit, self.tables = commit, tables

    def _read(self):
        names = ["refined.sales", "serving.total", *["serving.recent"] * self.oracle.contract.partitioned]
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", DirtyWarning)
            [contents] = self.project.rows(
                "select " + ", ".join(f"(select list(t) from {name} t)" for name in names)
            )
        tables = {
            name: Counter(tuple(row.values()) for row in rows or ())
            for name, rows in zip(names, contents, strict=True)
        }
        return tables, any(warning.category is DirtyWarning for warning in caught)


def _same(what, actual, expected, *hints):
    if actual != expected:
        raise AssertionError("\n".join(map(str, [what, f"lake:   {actual}", f"oracle: {expected}", *hints])))


def _states(oracle):
    return [delivery.state for delivery in oracle.deliveries]


def _is_stale(oracle):
    return not oracle.built_from.isdisjoint(oracle.having("recalled"))


def _tables(oracle):
    tables = {"refined.sales": oracle.table(), "serving.total": oracle.total}
    if oracle.contract.partitioned:
        tables["serving.recent"] = oracle.recent.items()
    return {name: Counter(map(tuple, rows)) for name, rows in tables.items()}


def _csv(rows):
    return as_csv([Row(*row)._asdict() for row in rows])


def _feed(contract):
    options = {
        "key": contract.key,
        "version_by": contract.versioned and "changed",
        "track": contract.track,
        "snapshot": contract.snapshot,
        "as_of": contract.dated and "left(_file, 10)::timestamp",
        "partition_by": contract.partitioned and "month",
        "sequence": contract.monthly and "month",
    }
    return {
        "mode": contract.mode,
        "columns": {
            "id": "int",
            "month": "text",
            "amount": {"type": "int", "max": contract.most},
            "note": "text",
            "changed": "timestamp",
        },
        "max_quarantine": "50%",
        "checks": [{"name": "not_negative", "expect": "count(*) filter (where amount < 0) = 0"}],
        **{name: value for name, value in options.items() if value},
    }
