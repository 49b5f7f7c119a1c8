"""Running a command in a child process, with a fault at its Nth file write or catalog step.

Steps are seen from outside the product: through Python's audit events, SQLAlchemy's events, `os.fsync`,
the engine's COPY statements and an export's statements. Writes are torn for real, by a limit on the
size of files.
"""

import errno
import gc
import multiprocessing
import os
import random
import re
import signal
import sqlite3
import sys
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from unittest import mock

import duckdb
import sqlalchemy
from crashes.power_cuts import Disk
from projects import Said, cli
from thoroughness import IS_THOROUGH

from lakegate.catalog.sqlite import SqliteDatabase
from lakegate.engine import Session
from lakegate.engine.session import translate

try:
    import resource
except ImportError:  # Windows: a write fails whole, rather than part of the way through.
    resource = None

DEATH, DISK_FULL, IO_ERROR = FAULTS = ("death", "disk full", "I/O error")
KILLED = 137
PATIENCE = 300
_TORN_AT = 16
_AUDITED = {"os.mkdir": "mkdir", "os.rename": "rename", "os.remove": "delete", "os.rmdir": "delete"}

if "forkserver" in multiprocessing.get_all_start_methods():
    processes = multiprocessing.get_context("forkserver")
    _PRELOADED = """cli cli.render.runs lake.lake lake.actions lake.erase lake.files lake.mending lake.queries
        catalog.commit catalog.branch_commit engine.factory maintenance.compact maintenance.copy
        maintenance.purge sinks.update sinks.exports.postgres.export"""
    processes.set_forkserver_preload(
        ["pytest", "unittest.mock", "filelock", "xopen", "fastavro", "pyarrow.orc", "pyarrow.parquet"]
        + ["sqlalchemy.dialects.sqlite", "sqlglot.dialects.duckdb"]
        + [f"lakegate.{name}" for name in _PRELOADED.split()]
    )
else:
    processes = multiprocessing.get_context("spawn")


@dataclass
class Outcome:
    said: Said | None
    """None if the process died."""
    steps: list[str]


@dataclass(frozen=True)
class Command:
    arguments: tuple
    folder: Path
    """It holds the `project` and the `temporary` files."""

    def run(self):
        with temporary_files_in(self.folder / "temporary"):
            return cli("-C", self.folder / "project", *self.arguments)


def temporary_files_in(folder):
    return mock.patch("tempfile.tempdir", str(folder))


def run_child(command, fault=None, at=0):
    """Without a fault, this lists the command's steps."""
    return _in_child(_run_with_fault, command, fault, at, may_die=fault == DEATH) or Outcome(None, [])


def images_after_power_cuts(command, failing_step=None):
    """Run the command to its end. If a step is to fail, a first try meets an I/O error there."""
    return _in_child(_run_on_disk, command, failing_step)


def run_announced(pipe, command):
    """In a child process: say that the command starts, run it, and send what it said."""
    pipe.send(None)
    pipe.send(command.run())


def _in_child(function, *arguments, may_die=False):
    """Return the function's result, or None if the process died."""
    ours, theirs = processes.Pipe(duplex=False)
    child = processes.Process(target=_send_result, args=(theirs, function, *arguments))
    child.start()
    theirs.close()
    try:
        assert ours.poll(PATIENCE), "the command hangs"
        return ours.recv()
    except EOFError:
        child.join()
        assert may_die, "the command ended in a traceback"
        assert child.exitcode in (KILLED, -getattr(signal, "SIGXFSZ", 0))
        return None
    finally:
        child.kill()
        child.join()
        ours.close()


def _send_result(pipe, function, *arguments):
    sys.dont_write_bytecode = True  # Python would cache a torn module.
    gc.disable()  # A collection would make the child copy most of its parent's memory.
    pipe.send(function(*arguments))


def _run_with_fault(command, fault, at):
    injector = _Injector(fault, at)
    with injector.installed():
        said = command.run()
    return Outcome(said, injector.steps)


def _run_on_disk(command, failing_step):
    disk, catalog = Disk(command.folder), command.folder / "project/lake/catalog.db"
    if catalog.exists():  # The last connection to close syncs the catalog, which would hide a weak commit.
        reader = sqlite3.connect(catalog)
        reader.execute("PRAGMA schema_version").fetchall()
    if failing_step is not None:
        _run_with_fault(command, IO_ERROR, failing_step)
    said = command.run()
    assert said.code == 0, said.text
    return disk.images()


class _Injector:
    """A full disk stays full; an I/O error happens once."""

    def __init__(self, fault, at):
        self.steps = []
        self._fault, self._at = fault, at
        self._lock = threading.Lock()
        self._is_on = False

    @contextmanager
    def installed(self):
        fsync, rows = os.fsync, Session.rows

        def synced(descriptor):
            self._file_step("sync")
            fsync(descriptor)

        def vacuumed(database, real=SqliteDatabase.vacuum):
            self._catalog_step("vacuum")
            real(database)

        def copied(session, sql, parameters=()):
            if not (re.match(r"\s*COPY ", sql) and self._strikes("copy")):
                return rows(session, sql, parameters)
            with self._tearing():
                return rows(session, sql, parameters)

        if resource and self._fault == DEATH:  # A write past the limit then kills the process.
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        os.fsync, Session.rows, SqliteDatabase.vacuum = synced, copied, vacuumed
        sys.addaudithook(self._audited)
        with suppress(ImportError):
            self._follow_exports()
        for event in ("begin", "before_cursor_execute", "commit"):
            sqlalchemy.event.listen(sqlalchemy.Engine, event, getattr(self, f"_{event}"))
        self._is_on = True
        try:
            yield
        finally:
            self._is_on = False
            _limit_files(None)

    def _follow_exports(self):
        from lakegate.sinks.exports.postgres.connection import DatabaseError, Transaction

        def step(name):
            if self._strikes(f"export {name}"):
                self._die_if_due()
                raise DatabaseError(self._fault, "53100" if self._fault == DISK_FULL else "58030")

        def run(transaction, sql, *parameters, real=Transaction.run):
            step(sql.split()[0])
            real(transaction, sql, *parameters)

        def copy(*arguments, real=Transaction.copy):
            step("COPY")
            real(*arguments)

        Transaction.run, Transaction.copy = run, copy

    def _strikes(self, step):
        if not self._is_on:
            return False
        with self._lock:
            index = len(self.steps)
            self.steps.append(step)
        if self._fault == DISK_FULL:
            return index >= self._at and needs_space(step)
        return bool(self._fault) and index == self._at

    @contextmanager
    def _tearing(self):
        """The operating system stops the write, or the process, a few bytes in."""
        if not resource:
            self._die_if_due()
            raise translate(duckdb.IOException("IO Error: Could not write file"))
        _limit_files(_TORN_AT)
        try:
            yield
        finally:
            _limit_files(None)

    def _die_if_due(self):
        if self._fault == DEATH:
            os._exit(KILLED)

    def _file_step(self, step):
        if self._strikes(step):
            self._die_if_due()
            code = errno.ENOSPC if self._fault == DISK_FULL else errno.EIO
            raise OSError(code, os.strerror(code))

    def _audited(self, event, arguments):
        if event in _AUDITED:
            self._file_step(_AUDITED[event])
        elif event == "open" and arguments[2] & os.O_CREAT:
            self._file_step("create")

    def _catalog_step(self, step):
        if self._strikes(f"catalog {step}"):
            self._die_if_due()
            cause = "database or disk is full" if self._fault == DISK_FULL else "disk I/O error"
            raise sqlalchemy.exc.OperationalError(step, None, sqlite3.OperationalError(cause))

    def _begin(self, connection):
        connection.info["has written"] = False
        self._catalog_step("begin")

    def _before_cursor_execute(self, connection, cursor, statement, *_):
        if found := re.match(
            r"\s*(INSERT INTO|UPDATE|DELETE FROM|(CREATE|ALTER|DROP) TABLE) (\S+)", statement
        ):
            connection.info["has written"] = True
            self._catalog_step(found[0].strip())

    def _commit(self, connection):
        if connection.info.get("has written"):
            self._catalog_step("commit")


def steps_to_strike(steps, fault):
    """Return the places of the steps that can meet a fault."""
    return [at for at, step in enumerate(steps) if fault != DISK_FULL or needs_space(step)]


def sample(cases, count, seed):
    """Return that many of the cases, one from each stretch of them; or all, if `THOROUGH` is set."""
    if IS_THOROUGH or len(cases) <= count:
        return cases
    chance, bounds = random.Random(seed), [len(cases) * n // max(count, 1) for n in range(count + 1)]
    return [chance.choice(cases[start:end]) for start, end in pairwise(bounds)]


def needs_space(step):
    return step not in ("delete", "catalog begin")


def _limit_files(size):
    if resource:
        _, hard = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (hard if size is None else size, hard))


def write_together(start, root, results):
    """In a child process: run as soon as all the other writers are ready to."""
    start.wait(PATIENCE)
    results.put(cli("-C", root, "run"))
