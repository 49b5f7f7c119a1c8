"""A few inputs, so that the fuzzer keeps working."""

import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[2]


def test_the_command_takes_an_input_through_a_whole_run(tmp_path):
    command = [sys.executable, "-m", "benchmarks.fuzz", "csv", "--inputs=1", f"--out={tmp_path}"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0 and "csv: 1 inputs" in done.stdout, done.stdout + done.stderr


def test_each_target_passes_and_a_wrong_value_would_not(gate, monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    from benchmarks.fuzz.__main__ import TARGETS, make_case
    from benchmarks.fuzz.cases import Case
    from benchmarks.fuzz.properties import check_gate, in_small_pieces

    with in_small_pieces():
        for target in TARGETS:
            for number in (1, 2, 3):
                check_gate(gate, make_case(target, 0, number))
    columns = {"id": "int", "note": "text"}
    with pytest.raises(AssertionError, match="a wrong value"):
        check_gate(gate, Case(b"id,note\n1,a\n", {"columns": columns}, [{"id": 1, "note": "b"}]))
