"""A small lake with every kind of stored file, and what must hold once a command on it is interrupted."""

import gzip
import re
import shutil
from functools import cache

import meters
from crash_faults import Command, temporary_files_in
from projects import Project, as_csv

from lakegate.catalog import open_catalog, schema
from lakegate.project import load_project

FEEDS = {
    "readings": {
        "columns": meters.COLUMNS,
        "key": ["subscriber", "period"],
        "partition_by": "period",
        "max_quarantine": "50%",
    },
    "owners": {"mode": "merge", "key": ["subscriber"], "columns": {"subscriber": "text", "owner": "text"}},
}
SETTINGS = {"retain": "0s", "threads": 1}
TOTAL = """
    select owner, sum(m3)::bigint as m3
    from serving.usage join refined.owners using (subscriber) group by 1"""


@cache  # It keeps its compiled statements, and no connection.
def _catalog(root):
    return open_catalog(load_project(root))


class Scene:
    """A lake just before a command, which can be put back in that state any number of times."""

    arguments = ()
    changes_what_is_visible = True
    allows_a_run = True
    """Whether a run may come between the interrupted command and its repeat."""
    refuses_a_repeat = False
    """Whether the command is a usage error once it has taken effect."""

    def __init__(self, folder, settings=None):
        self.folder = folder / "live"
        self.project = Project(self.folder / "project", settings)
        self.temporary = self.folder / "temporary"
        self.temporary.mkdir()
        with temporary_files_in(self.temporary):
            self.prepare()
            self.command = Command(self.arguments, self.folder)
            self._saved = shutil.copytree(self.folder, folder / "saved")
            self._rows = self._catalog_rows() if "catalog" in self.project.settings else None
            self.old = self.visible()
            self.project.cli(*self.arguments)
            self.new = self.visible()
        assert (self.new != self.old) == self.changes_what_is_visible
        self.recovered = set()

    def prepare(self):
        self.define()
        self.drop_first()
        self.project.lake.run()
        self.drop_second()
        self.project.lake.run()

    def define(self):
        self.project.define(SETTINGS, **FEEDS)
        checks = [{"name": "negative", "expect": "m3 >= 0"}]
        self.project.model(
            "serving.usage", meters.CONSUMPTION, partition_by="period", lookback=1, checks=checks
        )
        self.project.model("serving.total", TOTAL)

    def drop_first(self):
        self.project.drop("readings", "first.csv", meters.readings(1))
        self.project.drop("owners", "1.csv", "subscriber,owner\nA1,farm\nA2,farm\n")

    def drop_second(self):
        """Compressed, in two partitions and with a bad record, so the gate needs all its kinds of file."""
        rows = [*meters.readings(2), *meters.readings(3)]
        rows[-1]["index"] = "unread"
        self.project.drop("readings", "second.csv.gz", gzip.compress(as_csv(rows).encode()))
        self.project.drop("owners", "2.csv", "subscriber,owner\nA1,mill\n")

    def reset(self):
        shutil.rmtree(self.folder)
        shutil.copytree(self._saved, self.folder)
        if self._rows:
            with _catalog(self.project.root).database.transaction(writing=True) as connection:
                for table, rows in self._rows.items():
                    connection.execute(table.delete())
                    if rows:
                        connection.execute(table.insert(), rows)

    def visible(self):
        return self.published(self.project.lake)

    def published(self, lake):
        """Return the commit and every table's rows, with the verdicts, which no fault may change."""
        with _catalog(lake.root).read(branch=lake.branch) as state:
            batches, head, tables = state.batches(), state.commit, sorted(state.shapes)
            errored = state.connection.execute(schema.checks.select().filter_by(status="errored")).all()
            refused = sorted(name for name, table in state.table_states.items() if table.refusals)
        contents = [f"'{name}', (select list(t order by t) from {name} t)" for name in tables]
        with lake.sql(f"select {', '.join([str(head), *contents])}") as rows:
            verdicts = sorted((batch.ref, batch.state) for batch in batches if batch.state != "waiting")
            return verdicts, errored, refused, rows.fetchall()

    def check_interrupted(self, said=None):
        """The lake is in the old state or the new, and the job can be finished. Returns which it was."""
        with temporary_files_in(self.temporary):
            found = self.visible()
            assert found in (self.old, self.new)
            if said:
                self.check_said(said, found)
            # Many faults leave the very same files and records, and one recovery speaks for them all.
            if (remains := (found == self.new, *self.remains())) not in self.recovered:
                self.check_unfinished(found)
                self.finish(found)
                assert self.visible() == self.new
                self.check_finished()
                self.recovered.add(remains)
        return "new" if found == self.new else "old"

    def check_said(self, said, found):
        if said.code:
            assert said.code == 1 and said.err.splitlines()[-1].startswith("error: "), said.text
            assert "Traceback" not in said.text
        else:
            assert found == self.new

    def check_unfinished(self, found):
        assert self.project.lake.verify().problems == ()

    def finish(self, found):
        """Give the same command again; every other time, after a scheduled run."""
        if self.allows_a_run and len(self.recovered) % 2:
            self.project.lake.run()
            found = self.visible()
            assert found in (self.old, self.new)
        if not (self.refuses_a_repeat and found == self.new):
            self.project.cli(*self.arguments)

    def check_finished(self):
        assert self.project.lake.gc().unknown == ()
        verified = self.project.lake.verify()
        assert (verified.problems, verified.collectable) == ((), 0)

    def remains(self):
        """Return what tells this interruption's files and records from another's."""
        rows = self._catalog_rows()
        return *self.file_sizes(), *map(len, rows.values()), *(row["revision"] for row in rows[schema.lake])

    def file_sizes(self):
        files = [path for path in self.folder.rglob("*") if path.is_file() and ".db" not in path.name]
        return sorted((re.sub(r"temporary/.*", "", str(path.parent)), path.stat().st_size) for path in files)

    def _catalog_rows(self):
        with _catalog(self.project.root).read() as state:
            return {
                table: [dict(row) for row in state.connection.execute(table.select()).mappings()]
                for table in schema.metadata.sorted_tables
            }
