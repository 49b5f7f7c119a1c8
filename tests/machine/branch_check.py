"""What a branch must show while `main` moves on."""

from machine.comparison import same
from machine.observation import read_tables


class BranchCheck:
    def __init__(self, lake, seen):
        self._lake = lake
        self._tables = seen.tables
        self._needs_run = False
        self._base = None
        self._was_main_dirty = False

    def check(self, main, names, seen, oracle, recalled):
        """`recalled` says what the step has taken back, if anything: a delivery, a unit or records."""
        tables, warned = read_tables(self._lake, names, list(seen.tables))
        [report] = main.branches()
        commit = seen.status.commit or 0
        if (
            self._was_main_dirty and report.base_commit != self._base
        ):  # Dirty units are recalled once rebuilt.
            recalled = recalled or "unit"
        if self._base is None or (recalled and report.base_commit != self._base):
            self._needs_run, self._base = self._base is not None, commit
        same(
            "the branch's base",
            (report.base_commit, report.commits_behind),
            (self._base, commit - self._base),
        )
        if not recalled:
            same("the branch's tables", tables, self._tables)
        elif recalled == "records":
            same("the branch after an erasure", tables, seen.tables)
        else:
            self._check_recall(tables, warned, seen, oracle)
        assert report.needs_run >= self._needs_run, "the branch does not say that it needs a run"
        self._tables, self._was_main_dirty = tables, bool(seen.status.dirty)

    def _check_recall(self, tables, warned, seen, oracle):
        """A recall holds at once: a table has no recalled row, and a model that is not `main`'s warns."""
        follows_main = self._needs_run and self._base == seen.status.commit
        for name, rows in tables.items():
            if name in oracle.feeds:
                feed = oracle.feeds[name]
                standing = {
                    row._replace(sender=one.sender)
                    for one in feed.deliveries
                    if one.state != "recalled"
                    for row in (*filter(None, one.sent), *one.amended.values())
                }
                assert all(row[:7] in standing for row in rows), f"the branch's {name} has a recalled row"
            elif name not in warned and (follows_main or rows != self._tables[name]):
                same(f"the branch's {name}", rows, seen.tables[name])
