"""A scene for each command that writes."""

import gzip
import shutil
import sqlite3
import warnings
from contextlib import closing
from pathlib import Path

import duckdb
import meters
from crash_lake import FEEDS, SETTINGS, TOTAL, Scene
from projects import Project, as_csv
from release import busy_lake
from stored_values import files_holding

import lakegate
from lakegate.catalog.migrations import newest_format
from lakegate.lake.lake import Lake

REASON = ("--reason", "asked to")


class FirstRun(Scene):
    arguments = ("run",)

    def prepare(self):
        self.project.define(SETTINGS, owners=FEEDS["owners"])
        self.project.drop("owners", "1.csv", "subscriber,owner\nA1,farm\n")

    def check_unfinished(self, found):
        """Files without a catalog look like a lost catalog, so `verify` names both causes."""
        for problem in self.project.lake.verify().problems:
            assert found == self.old and "if a first run was cut short, run again" in problem.message


class Run(Scene):
    arguments = ("run",)

    def prepare(self):
        self.define()
        self.drop_first()
        self.project.lake.run()
        self.drop_second()


class Ingest(Scene):
    def prepare(self):
        super().prepare()
        self.arguments = ("ingest", "owners", self.project.write("3.csv", "subscriber,owner\nA3,inn\n"))


class Approve(Scene):
    arguments = ("approve", "readings/third.csv", *REASON)
    refuses_a_repeat = True

    def prepare(self):
        super().prepare()
        assert self.project.send("readings", "third.csv", meters.readings(4, extra=-50)).held


class Reject(Approve):
    arguments = ("reject", "readings/third.csv", *REASON)


class Recall(Scene):
    arguments = ("recall", "owners/2.csv", *REASON)


class Replace(Scene):
    def prepare(self):
        super().prepare()
        fixed = self.project.write("fixed.csv", as_csv(meters.readings(1, extra=2)))
        self.arguments = ("recall", "readings/first.csv", *REASON, "--replace-with", fixed)


class Amend(Scene):
    refuses_a_repeat = True

    def prepare(self):
        super().prepare()
        rejects = self.project.root / "rejects.csv"
        self.project.lake.rejects("readings/second.csv.gz", rejects)
        rejects.write_bytes(rejects.read_bytes().replace(b",unread,", b",4030,"))
        self.arguments = ("amend", "readings/second.csv.gz", rejects, *REASON)


class Publish(Scene):
    refuses_a_repeat = True

    def prepare(self):
        super().prepare()
        chart = self.project.write("chart.png", b"\x89PNG")
        self.arguments = ("publish", "charts", chart, "--source", "serving.total")


class Erase(Scene):
    """The value is in a pack, the quarantine, a model, a replica, the cache and a compressed delivery."""

    LEAVER = "zq.leaver"
    arguments = ("erase", f"owner={LEAVER}", *REASON)

    def prepare(self):
        project = self.project
        owners = {"columns": {"meter": "int", "owner": "text"}, "max_quarantine": "50%"}
        project.define(SETTINGS | {"retain": "7 days"}, owners=owners)
        project.model("serving.names", "select distinct owner from refined.owners")
        project.drop("owners", "1.csv", f"meter,owner\n1,{self.LEAVER}\n2,farm\nx,{self.LEAVER}\n")
        project.send("owners", "2.csv", "meter,owner\n3,mill\n")
        project.lake.compact()
        project.send("owners", "3.csv.gz", gzip.compress(f"meter,owner\n4,{self.LEAVER}\n5,inn\n".encode()))
        project.lake.replicate("serving.names", project.root / "copies")
        project.lake.fetch("owners/1.csv")
        shutil.rmtree(project.root / "inbox/owners")

    def check_said(self, said, found):
        if said.code == 3:
            assert "each run tries again" in said.out and self._is_unfinished()
        else:
            super().check_said(said, found)

    def check_unfinished(self, found):
        super().check_unfinished(found)
        if self._is_unfinished():
            assert "`run` finishes it" in self.project.cli("status", code=3).out
        elif found == self.new:
            assert self._holding() == []
        else:
            assert "erase" not in [entry.action for entry in self.project.lake.log()]

    def finish(self, found):
        if self._is_unfinished() and len(self.recovered) % 2:
            self.project.cli("run")
        else:
            self.project.cli(*self.arguments)

    def check_finished(self):
        assert self._holding() == []
        self.project.cli("status")
        super().check_finished()

    def _is_unfinished(self):
        return self.project.lake.status().has_unfinished_erasure

    def _holding(self):
        return files_holding([self.LEAVER], self.folder)


class Compact(Scene):
    arguments = ("compact",)
    changes_what_is_visible = False

    def prepare(self):
        super().prepare()
        self.project.lake.replicate("refined.readings", self.project.root / "copies")

    def check_unfinished(self, found):
        super().check_finished()

    def check_finished(self):
        super().check_finished()
        assert self.project.lake.compact(dry_run=True).packs == 0
        for folder in ("lake/raw/readings", "lake/raw/owners", "copies/data/refined.readings"):
            assert len(list((self.project.root / folder).iterdir())) == 1
        assert self.project.lake.fetch("owners/2.csv").read_text() == "subscriber,owner\nA1,mill\n"


class Gc(Scene):
    arguments = ("gc",)
    changes_what_is_visible = False

    def prepare(self):
        super().prepare()
        self.project.lake.replicate("serving.total", self.project.root / "copies")
        self.project.cli(*Recall.arguments)

    def check_finished(self):
        super().check_finished()
        assert not [path for path in self.project.root.glob("copies/**/*") if path.is_file()]


class Rename(Scene):
    """A feed and a model at once."""

    arguments = ("run",)

    def prepare(self):
        super().prepare()
        holders = FEEDS["owners"] | {"renamed_from": "owners", "files": "inbox/owners/*"}
        self.project.define(SETTINGS, readings=FEEDS["readings"], holders=holders)
        (self.project.root / "models/serving/total.sql").unlink()
        self.project.model("serving.sums", TOTAL.replace("owners", "holders"), renamed_from="total")


class BranchRun(Scene):
    """It replaces the branch's earlier run."""

    arguments = ("run", "--branch", "trial")
    allows_a_run = False

    def prepare(self):
        super().prepare()
        self.branch = lakegate.open(self.project.root, branch="trial")
        self.project.model("serving.total", TOTAL.replace("sum(m3)", "max(m3)"))
        self.branch.run()
        self.project.model("serving.total", TOTAL.replace("sum(m3)", "count(m3)"))
        self.project.model("serving.spare", "from serving.usage", partition_by="period")

    def visible(self):
        return super().visible(), self.published(self.branch)


class BranchMerge(BranchRun):
    """The run on `main` that publishes what a branch has built."""

    arguments = ("run",)

    def prepare(self):
        super().prepare()
        self.branch.run()


class Copy(Scene):
    allows_a_run = False

    def prepare(self):
        FirstRun.prepare(self)
        self.project.lake.run()
        self.copy = Project(self.folder / "copy")
        shutil.copy(self.project.root / "lakegate.yaml", self.copy.root)
        target = self.copy.root / "lake"
        self.arguments = ("copy", "--catalog", f"sqlite:///{target}/catalog.db", "--storage", target)

    def visible(self):
        return super().visible(), self.published(self.copy.lake)

    def check_unfinished(self, found):
        super().check_unfinished(found)
        assert found == self.old or self.copy.lake.verify().problems == ()

    def check_finished(self):
        super().check_finished()
        assert self.copy.lake.verify().problems == ()


class ViewsExport(Scene):
    """It lets go of the files that the earlier views named."""

    arguments = ("export", "duckdb")

    def prepare(self):
        super().prepare()
        self.project.cli(*self.arguments)
        self.project.cli(*Recall.arguments)

    def visible(self):
        with duckdb.connect(self.project.root / "lake/exports/lake.duckdb", read_only=True) as views:
            return views.sql("from serving.total order by all").fetchall()

    def check_unfinished(self, found):
        super().check_finished()
        assert self.visible() == found


class PostgresExport(Scene):
    """The export is a commit behind, in which a table came, one went, and others changed rows or columns."""

    arguments = ("run",)

    def __init__(self, folder, warehouse):
        self.warehouse = warehouse
        super().__init__(folder, warehouse.export())

    def prepare(self):
        project = self.project
        project.define(SETTINGS, items={"columns": {"id": "int"}, "mode": "merge", "key": "id"})
        project.model("serving.spare", "from refined.items")
        project.model("serving.ids", "from refined.items")
        project.send("items", "1.csv", "id\n1\n2\n")
        (project.root / "models/serving/spare.sql").unlink()
        project.model("serving.ids", "select id::text as id, 1 as n from refined.items")
        project.model("serving.fresh", "from refined.items")
        project.drop("items", "2.csv", "id\n2\n3\n")
        Lake(project.root).run()  # This one has no sinks.
        self._template = self.warehouse.server.new_database(f"TEMPLATE {self.warehouse.name}")

    def reset(self):
        super().reset()
        if self.visible() != self.old:
            self.warehouse.server.execute(f"DROP DATABASE {self.warehouse.name} WITH (FORCE)")
            self.warehouse.server.execute(f"CREATE DATABASE {self.warehouse.name} TEMPLATE {self._template}")

    def visible(self):
        with self.warehouse.connect() as database:
            # A killed export's COMMIT may still be on its way, so wait for its locks.
            database.execute("lock table refined._lakegate_tables in share mode")
            names = "select schemaname || '.' || tablename from pg_tables where schemaname !~ '^(pg_|info)'"
            tables = {}
            for (name,) in database.execute(names).fetchall():
                columns = "lake_commit" if name.endswith("_lakegate_tables") else "*"
                tables[name] = sorted(database.execute(f"select {columns} from {name}"))
            return tables

    def check_said(self, said, found):
        """A run only warns of an export that fails."""
        if said.code or "export is behind" not in said.err:
            super().check_said(said, found)

    def check_unfinished(self, found):
        assert found == self.new or self.project.lake.status().behind[0].commits == 1

    def check_finished(self):
        super().check_finished()
        self.warehouse.assert_equals(self.project)
        self.project.cli("status")


class Upgrade(Scene):
    arguments = ("log",)
    allows_a_run = False
    version = 2

    def prepare(self):
        shutil.unpack_archive(Path(busy_lake.__file__).with_name("format-2.zip"), self.project.root)

    def visible(self):
        """Any command would upgrade the lake, so an old one is read directly."""
        if self._format() != newest_format():
            return self._dump("catalog.db")
        answers = [busy_lake.answer(self.project, command) for command in (["status"], ["log", "-n", "0"])]
        with warnings.catch_warnings(action="ignore", category=lakegate.DirtyWarning):
            return answers, super().visible()

    def remains(self):
        return *self.file_sizes(), *sorted(path.name for path in self.project.root.glob("lake/*format*"))

    def check_unfinished(self, found):
        """`verify` would upgrade the lake, and `visible` has compared an old catalog whole."""

    def check_finished(self):
        assert self.project.lake.verify().problems == ()
        assert self._dump(f"catalog.db.format-{self.version}") == self.old

    def _format(self):
        with closing(sqlite3.connect(self.project.root / "lake/catalog.db")) as catalog:
            return catalog.execute("select format from lakegate").fetchone()[0]

    def _dump(self, name):
        with closing(sqlite3.connect(self.project.root / "lake" / name)) as catalog:
            return list(catalog.iterdump())


class UpgradeFromFormat1(Upgrade):
    version = 1

    def prepare(self):
        busy_lake.unpack(self.project)


SCENES = {
    "first run": FirstRun,
    "run": Run,
    "ingest": Ingest,
    "approve": Approve,
    "reject": Reject,
    "recall": Recall,
    "replace": Replace,
    "amend": Amend,
    "publish": Publish,
    "erase": Erase,
    "compact": Compact,
    "gc": Gc,
    "rename": Rename,
    "branch run": BranchRun,
    "branch merge": BranchMerge,
    "copy": Copy,
    "export duckdb": ViewsExport,
    "upgrade from 1": UpgradeFromFormat1,
    "upgrade from 2": Upgrade,
}
"""Those that need no server."""
