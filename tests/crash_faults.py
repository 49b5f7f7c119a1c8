"""Running a command in a child process, with a fault at its Nth file write or catalog step.

Steps are seen from outside the product: through Python's audit events, SQLAlchemy's events, `os.fsync`
and the engine's COPY statements. Writes are torn for real, by a limit on the size of files.
"""

import errno
import multiprocessing
import os
import re
import signal
import sqlite3
import sys
import tempfile
import threading
from contextlib import contextmanager
from dataclasses import dataclass

import duckdb
import sqlalchemy
from projects import Said, cli
from thoroughness import IS_THOROUGH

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
    _PRELOADED = ["cli", "lake.lake", "lake.actions", "lake.files", "lake.queries", "maintenance.gc"]
    processes.set_forkserver_preload(
        ["pytest", "sqlalchemy.dialects.sqlite", "sqlglot.dialects.duckdb"]
        + [f"lakegate.{name}" for name in _PRELOADED]
    )
else:
    processes = multiprocessing.get_context("spawn")


@dataclass
class Outcome:
    said: Said | None
    """None if the process died."""
    steps: list[str]


def run_child(root, arguments, temporary, fault=None, at=0):
    """Without a fault, this lists the command's steps."""
    ours, theirs = processes.Pipe(duplex=False)
    child = processes.Process(target=_child, args=(theirs, root, arguments, temporary, fault, at))
    child.start()
    theirs.close()
    try:
        assert ours.poll(PATIENCE), "the command hangs"
        return ours.recv()
    except EOFError:
        child.join()
        assert fault == DEATH, "the command ended in a traceback"
        assert child.exitcode in (KILLED, -getattr(signal, "SIGXFSZ", 0))
        return Outcome(None, [])
    finally:
        child.kill()
        child.join()
        ours.close()


def run_announced(pipe, root, arguments, temporary):
    """In a child process: say that the command starts, run it, and send what it said."""
    tempfile.tempdir = str(temporary)
    pipe.send(None)
    pipe.send(cli("-C", root, *arguments))


def _child(pipe, root, arguments, temporary, fault, at):
    sys.dont_write_bytecode = True  # Python would cache a torn module.
    tempfile.tempdir = str(temporary)
    injector = _Injector(fault, at)
    with injector.installed():
        said = cli("-C", root, *arguments)
    pipe.send(Outcome(said, injector.steps))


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

        def copied(session, sql, parameters=()):
            if not (re.match(r"\s*COPY ", sql) and self._strikes("copy")):
                return rows(session, sql, parameters)
            with self._tearing():
                return rows(session, sql, parameters)

        if resource and self._fault == DEATH:  # A write past the limit then kills the process.
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
        os.fsync, Session.rows = synced, copied
        sys.addaudithook(self._audited)
        for event in ("begin", "before_cursor_execute", "commit"):
            sqlalchemy.event.listen(sqlalchemy.Engine, event, getattr(self, f"_{event}"))
        self._is_on = True
        try:
            yield
        finally:
            self._is_on = False
            _limit_files(None)

    def _strikes(self, step):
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
        if self._is_on and self._strikes(step):
            self._die_if_due()
            code = errno.ENOSPC if self._fault == DISK_FULL else errno.EIO
            raise OSError(code, os.strerror(code))

    def _audited(self, event, arguments):
        if event in _AUDITED:
            self._file_step(_AUDITED[event])
        elif event == "open" and arguments[2] & os.O_CREAT:
            self._file_step("create")

    def _catalog_step(self, step):
        if self._is_on and self._strikes(f"catalog {step}"):
            self._die_if_due()
            cause = "database or disk is full" if self._fault == DISK_FULL else "disk I/O error"
            raise sqlalchemy.exc.OperationalError(step, None, sqlite3.OperationalError(cause))

    def _begin(self, connection):
        connection.info["has written"] = False
        self._catalog_step("begin")

    def _before_cursor_execute(self, connection, cursor, statement, *_):
        if found := re.match(r"\s*(INSERT INTO|UPDATE|DELETE FROM) (\S+)", statement):
            connection.info["has written"] = True
            self._catalog_step(found[0].strip())

    def _commit(self, connection):
        if connection.info.get("has written"):
            self._catalog_step("commit")


def steps_to_strike(steps, fault):
    """Return the places of the steps that can meet a fault, the first among them.

    Each fault takes every other step of a different third, unless `THOROUGH` is set.
    """
    due = [at for at, step in enumerate(steps) if fault != DISK_FULL or needs_space(step)]
    if IS_THOROUGH:
        return due
    turn = list(FAULTS).index(fault)
    # A step that needs no space cannot meet a full disk, so a death takes that turn too.
    spare = {at for at, step in enumerate(steps) if FAULTS[at % 3] == DISK_FULL and not needs_space(step)}
    return [at for at in due if at == due[0] or at % 3 == turn or (fault == DEATH and at in spare)][::2]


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
