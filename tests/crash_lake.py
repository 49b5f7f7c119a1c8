"""A small lake with every kind of stored file, the commands to interrupt on it, and what must then hold."""

import gzip
import shutil
from contextlib import closing

import meters
from projects import Project, as_csv

from lakegate.catalog import open_catalog, schema
from lakegate.project import load_project

_RECALL = ("recall", "readings/first.csv", "--reason", "misread")
COMMANDS = {
    "run": ("run",),
    "recall": ("recall", "owners/2.csv", "--reason", "wrong export"),
    "replace": (*_RECALL, "--replace-with"),
    "gc": ("gc",),
}
_VISIBLE = """
    select (select list(t order by t) from refined.readings t),
           (select list(t order by t) from refined.owners t),
           (select list(t order by t) from serving.usage t),
           (select list(t order by t) from serving.total t)"""


def define(project):
    project.define(
        {"retain": "0s", "threads": 1},
        readings={
            "columns": meters.COLUMNS,
            "key": ["subscriber", "period"],
            "partition_by": "period",
            "max_quarantine": "50%",
        },
        owners={"mode": "merge", "key": ["subscriber"], "columns": {"subscriber": "text", "owner": "text"}},
    )
    checks = [{"name": "negative", "expect": "m3 >= 0"}]
    project.model("serving.usage", meters.CONSUMPTION, partition_by="period", lookback=1, checks=checks)
    total = "select owner, sum(m3)::bigint as m3 from serving.usage join refined.owners using (subscriber)"
    project.model("serving.total", f"{total} group by 1")


def _drop_second(project):
    """Compressed, in two partitions and with a bad record, so the gate needs all its kinds of file."""
    rows = [*meters.readings(2), *meters.readings(3)]
    rows[-1]["index"] = "unread"
    project.drop("readings", "second.csv.gz", gzip.compress(as_csv(rows).encode()))
    project.drop("owners", "2.csv", "subscriber,owner\nA1,mill\n")


class Scene:
    """A lake just before a command, which can be put back in that state any number of times."""

    def __init__(self, folder, name, settings=None):
        self.project = project = Project(folder / "project", settings)
        self.temporary = folder / "temporary"
        self.temporary.mkdir()
        self.name, self.arguments = name, COMMANDS[name]
        define(project)
        project.drop("readings", "first.csv", meters.readings(1))
        project.send("owners", "1.csv", "subscriber,owner\nA1,farm\nA2,farm\n")
        _drop_second(project)
        if name != "run":
            project.lake.run()
        if name == "replace":
            self.arguments += (project.write("fixed.csv", as_csv(meters.readings(1, extra=2))),)
        if name == "gc":
            project.lake.replicate("serving.total", project.root / "copies")
            project.lake.recall("owners/2.csv", reason="wrong export")
        self.old = self.visible()
        self._saved = shutil.copytree(project.root, folder / "saved")
        self._rows = self._catalog_rows() if "catalog" in project.settings else None
        project.cli(*self.arguments)
        self.new = self.visible()
        assert (self.new != self.old) == (name != "gc")
        self.recovered = set()

    def reset(self):
        for folder in (self.project.root, self.temporary):
            shutil.rmtree(folder)
        self.temporary.mkdir()
        shutil.copytree(self._saved, self.project.root)
        if self._rows:
            with (
                closing(self._catalog()) as catalog,
                catalog.database.transaction(writing=True) as connection,
            ):
                for table, rows in self._rows.items():
                    connection.execute(table.delete())
                    if rows:
                        connection.execute(table.insert(), rows)

    def visible(self):
        """Every table's rows and the published deliveries. A fault must not have judged anything."""
        with closing(self._catalog()) as catalog, catalog.read() as state:
            batches, head = state.batches(), state.commit
            statuses = set(
                state.connection.scalars(schema.checks.select().with_only_columns(schema.checks.c.status))
            )
            assert not any(table.refusals for table in state.table_states.values())
        assert "errored" not in statuses
        assert [batch.reason for batch in batches if batch.state == "held"] == []
        return (
            head,
            sorted(batch.ref for batch in batches if batch.state == "published"),
            self.project.rows(_VISIBLE),
        )

    def check_interrupted(self, said=None):
        """The lake is in the old state or the new, and the job can be finished. Returns which it was."""
        found = self.visible()
        assert found in (self.old, self.new)
        if said and said.code:
            assert (said.code, said.err[:7]) == (1, "error: "), said.text
            assert "Traceback" not in said.text
        elif said:
            assert found == self.new
        # Many faults leave the very same files and records, and one recovery speaks for them all.
        if (remains := self._remains()) not in self.recovered:
            self._recover()
            self.recovered.add(remains)
        return "new" if found == self.new else "old"

    def _recover(self):
        project = self.project
        assert project.lake.verify().problems == ()
        project.lake.run()
        if self.name != "run":
            assert self.visible() in (self.old, self.new)
            project.cli(*self.arguments)
        assert self.visible() == self.new
        assert project.lake.gc().unknown == ()
        verified = project.lake.verify()
        assert (verified.problems, verified.collectable) == ((), 0)
        assert not [path for path in project.root.glob("copies/**/*") if path.is_file()]

    def _remains(self):
        root = self.project.root
        files = [path for path in root.rglob("*") if path.is_file() and ".db" not in path.name]
        rows = self._catalog_rows()
        return (
            *sorted((str(path.parent.relative_to(root)), path.stat().st_size) for path in files),
            *(len(table_rows) for table_rows in rows.values()),
            sum(file["deleted_time"] is not None for file in rows[schema.files]),
        )

    def _catalog(self):
        return open_catalog(load_project(self.project.root))

    def _catalog_rows(self):
        with closing(self._catalog()) as catalog, catalog.read() as state:
            return {
                table: [dict(row) for row in state.connection.execute(table.select()).mappings()]
                for table in schema.metadata.sorted_tables
            }
