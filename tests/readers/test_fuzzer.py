import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.slow
def test_a_few_inputs_of_each_target_pass(tmp_path):
    command = [sys.executable, "-m", "benchmarks.fuzz", "--first=1", "--inputs=3", f"--out={tmp_path}"]
    for targets in (["--lake-every=3", "csv"], ["json", "fixed", "control", "xlsx"]):
        done = subprocess.run(
            [*command, *targets], cwd=Path(__file__).parents[2], capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        assert done.stdout.count(": 3 inputs") == len([name for name in targets if name.isalpha()])
