"""A real lake and the oracle, taken through the same steps and compared after each."""

import copy
import os

import pytest
from machine import oracle_sets
from machine.branch_check import BranchCheck
from machine.comparison import compare, follow, same
from machine.definitions import SENT, Names, as_file, define
from machine.export_check import ExportCheck
from machine.observation import Observation, as_failure
from machine.oracle import Oracle
from machine.oracle_feeds import KEY_CONFLICT, Feed
from machine.oracle_models import Models
from machine.oracle_refusals import may_refuse_amendment, may_refuse_contract, must_refuse_contract
from projects import Project, as_csv

import lakegate
from lakegate import RefusedError, UsageError

REASON = "on trial"


class Trial:
    """Deliveries are known by their number, in order of arrival."""

    def __init__(self, root, sales, items=None, models=None, has_set=False, settings=None, warehouse=None):
        self.export = warehouse and ExportCheck(warehouse)
        exports = warehouse.export() if warehouse else {}
        self.project = Project(root, {"retain": "0s", "threads": 1, **(settings or {}), **exports})
        self.lake = self.project.lake
        feeds = {name: Feed(contract) for name, contract in [("sales", sales), ("items", items)] if contract}
        self.oracle = Oracle(feeds, models or Models(), has_set)
        self.names = Names()
        self.seen = None
        self.branch_check = None
        self._writes = 0
        self._define(self.oracle)

    def deliver(self, files):
        """New, late or resent files, by their path in the inbox, taken by one run."""
        for path, rows in files.items():
            feed, *folders = path.split("/")
            written = self.project.drop(feed, "/".join(map(self.names.of, folders)), as_file(rows))
            self._writes += 1
            os.utime(written, (self._writes, self._writes))  # However fast the steps, each write is seen.
        self._follow(self.lake.run(), lambda oracle: oracle.receive(files, self.seen.arrivals))

    def run(self):
        self.deliver({})

    def approve(self, number):
        oracle, on_record = self.oracle, self.seen.on_record
        group = oracle_sets.group(oracle, oracle.deliveries[number])
        failures = {failure for member in group for failure in on_record[member.number]}
        failures.update(*(oracle.feeds[member.feed].row_failures(member) - member.waived for member in group))
        is_incomplete = oracle_sets.is_incomplete(oracle, group[0])
        if is_incomplete or (failures and failures.isdisjoint([KEY_CONFLICT, "published_key"])):
            result = self.lake.approve(self._id(number), reason=REASON)
            approved = [member.number for member in group]
            self._follow(result, lambda oracle: oracle.approve(number, on_record), approved)
        else:
            with pytest.raises(RefusedError if failures else UsageError):
                self.lake.approve(self._id(number), reason=REASON)
            self._expect_no_change()

    def approve_model(self, model):
        table = self.names.table(model)
        failures = [as_failure(check) for check in self.seen.status.refused if check.table == table]
        self._follow(self.lake.approve(table, reason=REASON), lambda oracle: oracle.approve_model(failures))

    def reject(self, number):
        self._follow(self.lake.reject(self._id(number), reason=REASON), lambda oracle: oracle.reject(number))

    def accept_hole(self, table, partition):
        result = self.lake.reject(self._ref(table, partition), reason=REASON)
        self._follow(result, lambda oracle: oracle.accept_hole(table, partition))

    def recall(self, number, correction=None, rebuild=True):
        content = correction and as_file(correction).encode()
        result = self.lake.recall(self._id(number), reason=REASON, replace_with=content, rebuild=rebuild)
        self._follow(
            result,
            lambda oracle: oracle.recall(number, correction, rebuild, self.seen.arrivals),
            recalled="delivery",
        )
        logged = {entry.unit for entry in self.lake.log() if entry.action == "replaced"}
        replaced = {report.id for report in self.seen.deliveries if report.state == "replaced"}
        same("logged as replaced", logged, replaced)

    def recall_unit(self, model, partition=None, rebuild=True):
        result = self.lake.recall(self._ref(model, partition), reason=REASON, rebuild=rebuild)
        self._follow(result, lambda oracle: oracle.recall_unit(model, partition, rebuild), recalled="unit")

    def amend(self, number, index, row):
        """Put a row in the place of a quarantined record. A published delivery must still pass with it."""
        record = {column: getattr(row, column) for column in SENT} | {"_line": index + 2}
        file = self.project.write("rejects.csv", as_csv([record]))
        amended = copy.deepcopy(self.oracle)
        amended.amend(number, index, row)
        was_published = amended.deliveries[number].state == "published"
        try:
            result = self.lake.amend(self._id(number), file, reason=REASON)
        except RefusedError:
            assert was_published and may_refuse_amendment(amended, amended.deliveries[number])
            self._expect_no_change()
            return

        def step(oracle):
            oracle.amend(number, index, row)
            if was_published:
                delivery = oracle.deliveries[number]
                delivery.state = "waiting"
                delivery.waived.add(oracle_sets.WAS_INCOMPLETE)  # It may be alone in its set.

        self._follow(result, step)
        assert not was_published or self.seen.states[number] == "published"

    def erase(self, feed, id):
        self.lake.erase("id", str(id), reason=REASON, feeds=[self.names.of(feed)])
        self._follow(None, lambda oracle: oracle.erase(feed, id), recalled="records")

    def edit(self, feed="sales", contract=None, models=None):
        """An edit to a contract that is refused must leave the tables alone; it is then undone."""
        edited = self._edited(feed, contract, models)
        self._define(edited)
        result = self.lake.run()
        seen = self._observe(self.lake)
        if contract and self._is_refused(edited, feed, seen):
            self._define(self.oracle)
            self.oracle.replay(feed)
            self._follow(self.lake.run(), lambda oracle: None, commit=seen.status.commit)
        else:
            self._follow(result, lambda oracle: oracle.edit(feed, contract, models or {}), seen=seen)

    def _edited(self, feed, contract, models):
        edited = copy.deepcopy(self.oracle)
        edited.edit(feed, contract, models or {})
        return edited

    def _is_refused(self, edited, feed, seen):
        must, may = must_refuse_contract(edited, feed), may_refuse_contract(edited, feed)
        assert must <= (feed in seen.refused) <= may, f"the edit of {feed}: refused are {seen.refused}"
        failing = {failure.model for failure in edited.trial_failures()}
        is_frozen = feed in seen.frozen
        if is_frozen:
            models = (seen.refused | seen.frozen) & edited.inputs.keys()
            assert seen.refused & failing and feed in edited.seen_by(models)
        if feed in seen.refused or is_frozen:
            same(f"{feed} after a refused edit", seen.tables[feed], self.seen.tables[feed])
        return feed in seen.refused or is_frozen

    def branch(self, feed="sales", contract=None, models=None):
        """Run an edit on a branch, where it must do what it would on `main`, and leave `main` alone."""
        edited = self._edited(feed, contract, models)
        self._define(edited)
        lake = lakegate.open(self.project.root, branch="trial")
        lake.run()
        seen = self._observe(lake)
        if not (contract and self._is_refused(edited, feed, seen)):
            follow(
                self.oracle,
                lambda oracle: oracle.edit(feed, contract, models or {}),
                seen,
                self.seen.on_record,
            )
        self._define(self.oracle)
        self.branch_check = BranchCheck(lake, seen)
        self._expect_no_change()

    def drop_branch(self):
        self.lake.drop_branch("trial")
        self.branch_check = None
        self._expect_no_change()

    def rename(self, name):
        """Rename a feed, a sender or a model. Nothing else changes."""
        self.names.renamed.add(name)
        for folder in list(self.project.root.glob(f"inbox/*/{name}")):
            folder.rename(folder.with_name(self.names.of(name)))
            self.oracle.replay(folder.parent.name)
        self._define(self.oracle)
        self.lake.run()
        self._follow(None, lambda oracle: None)

    def gc(self):
        self.lake.gc()
        self._expect_no_change()

    def compact(self):
        self.lake.compact()
        self._expect_no_change()

    def verify(self):
        """A fault in the catalog may show in no table until many steps later."""
        problems = self.lake.verify(rebuild=True).problems
        # `recent` sums all that it is shown, on purpose, so that a wrong window changes it.
        same("what `verify` finds", [problem for problem in problems if problem.kind != "not_local"], [])

    def stop_warehouse(self):
        self.export.allow_connections(False)

    def start_warehouse(self):
        self.export.allow_connections(True)
        self.run()

    def _id(self, number):
        return self.seen.deliveries[number].id

    def _ref(self, table, partition):
        return self.names.table(table) + (f"@{partition}" if partition else "")

    def _define(self, oracle):
        contracts = {name: feed.contract for name, feed in oracle.feeds.items()}
        define(self.project, self.names, contracts, oracle.models, oracle.has_set)

    def _observe(self, lake):
        return Observation(lake, self.names, [*self.oracle.feeds, *self.oracle.inputs])

    def _follow(self, result, step, approved=(), recalled=None, seen=None, commit=None):
        before, self.seen = self.seen, seen or self._observe(self.lake)
        on_record = before.on_record if before else {}
        published = self.oracle.having("published")
        self.oracle = follow(self.oracle, step, self.seen, on_record, approved, recalled)
        if any(one.sent != self.oracle.deliveries[one.number].sent for one in published):
            recalled = "records"  # A new file with an erased value had the same bytes.
        last, now = commit or (before and before.status.commit) or 0, self.seen.status.commit or 0
        if result:
            same("the commit", (now, now - last), (result.commit or last, bool(result.commit)))
        assert now > last or not before or before.tables == self.seen.tables, "a table changed with no commit"
        self._check_copies(recalled)

    def _expect_no_change(self):
        before, self.seen = self.seen, self._observe(self.lake)
        same("the commit", self.seen.status.commit, before.status.commit)
        compare(self.oracle, self.seen)
        self._check_copies(None)

    def _check_copies(self, recalled):
        if self.branch_check:
            self.branch_check.check(self.lake, self.names, self.seen, self.oracle, recalled)
        if self.export:
            self.export.check(self.names, self.seen)
        else:
            assert not (self.seen.status.behind or self.seen.status.has_unfinished_erasure)
