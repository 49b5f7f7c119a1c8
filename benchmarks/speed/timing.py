"""Timing whole processes."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import astuple, dataclass
from pathlib import Path

LAKEGATE = shutil.which("lakegate", path=Path(sys.executable).parent)


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_mb: float
    cpu_seconds: float


@dataclass(frozen=True)
class Figure:
    case: str
    measured: str


def ratio(case, ours, theirs):
    value = ours / theirs
    return Figure(case, f"{value:.2f}× ({ours:.2f} s / {theirs:.2f} s)")


def run(*command, env=None, cwd=None, code=0):
    """Return the cost of a command, which must end with this exit code."""
    with tempfile.TemporaryFile() as output:
        began = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)), env=os.environ | (env or {}), cwd=cwd, stdout=output, stderr=output
        )
        if hasattr(os, "wait4"):
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
            peak = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
            cpu_seconds = usage.ru_utime + usage.ru_stime
        else:
            process.wait()
            peak = cpu_seconds = float("nan")
        seconds = time.perf_counter() - began
        if process.returncode != code:
            output.seek(0)
            sys.exit(f"{command} exited {process.returncode}:\n{output.read().decode()[-3000:]}")
    return Cost(seconds, peak, cpu_seconds)


def lakegate(project, *arguments, code=0):
    return run(LAKEGATE, "-C", project, *arguments, code=code)


def script(source, *arguments):
    return run(sys.executable, "-c", source, *arguments)


def floor(job, inbox, folder):
    return run(sys.executable, Path(__file__).with_name("floor.py"), job, inbox, folder)


def median(costs):
    return Cost(*map(statistics.median, zip(*map(astuple, costs), strict=True)))


def fresh(folder):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def size(folder):
    return sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file())
