"""The figures in docs/drill.md, from the real pipeline."""

import shutil
from pathlib import Path

import pytest

import lakegate

EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "layers"
COUNTED = {"raw": "raw.readings", "refined": "refined.consumption", "serving": "serving.summary"}


def drilled(folder, edit=lambda root: None):
    root = shutil.copytree(EXAMPLE, folder / "layers", ignore=shutil.ignore_patterns("lake"))
    replace_in(root / "lakegate.yaml", "learn: off", "learn: off\n    settle: 0s")
    edit(root)
    lake = lakegate.open(root)
    assert not lake.run().needs_decision
    return lake.drill("readings")


def replace_in(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.fixture(scope="module")
def drill(tmp_path_factory):
    return drilled(tmp_path_factory.mktemp("example"))


def test_the_layer_that_stops_each_fault(drill):
    assert {
        trial.fault: (
            *(trial.rows[name] for name in COUNTED.values()),
            trial.served,
            trial.layer,
            trial.check,
            trial.lag,
        )
        for trial in drill.faults
    } == {
        "late_arrival": (2360, 2120, 55, "changed", "serving", "distribution", 4),
        "duplicated": (2460, 2200, 55, "same", "raw", "uniqueness", 0),
        "schema_changed": (2400, 1800, 45, "changed", "raw", "schema", 0),
        "unit_changed": (2400, 2200, 55, "same", "refined", "negative", 3),
        "missing_partition": (2354, 2108, 53, "changed", "raw", "partition_period", 0),
        "type_drift": (2400, 2200, 55, "same", "raw", "type", 0),
    }


def test_what_each_layer_buys(drill):
    scores = {
        stack.layers: (
            sum(drill.tables[COUNTED[layer]].rows for layer in stack.layers),
            stack.score.caught,
            stack.score.late,
        )
        for stack in drill.stacks
    }
    assert scores["raw", "refined", "serving"] == (4655, 6, 1)
    assert scores["raw", "serving"] == (2455, 6, 2)
    assert scores["serving",] == (55, 2, 2)
    assert drill.stacks[0].stored.rows == 4655 + 2400 + 5
    assert (drill.tables["raw.readings"].cells, drill.tables["refined.consumption"].cells) == (14_400, 15_400)


def test_three_setups_without_the_middle_checks(tmp_path):
    def drop_checks(root):
        model = root / "models/refined/consumption.sql"
        model.write_text(model.read_text().partition("*/")[2])

    setups = drilled(tmp_path, drop_checks).setups
    assert {name: (score.caught, score.mean_lag) for name, score in setups.items()} == {
        "write_gate": (2, 0),
        "no_enforcement": (0, None),
        "project": (6, pytest.approx(1.33, abs=0.005)),
    }


@pytest.mark.slow
def test_an_alias_keeps_the_renamed_month(tmp_path):
    def add_alias(root):
        replace_in(root / "lakegate.yaml", "required: true", "required: true, aliases: [index_value]")

    [renamed] = [trial for trial in drilled(tmp_path, add_alias).faults if trial.fault == "schema_changed"]
    assert (renamed.rows["refined.consumption"], renamed.served) == (2200, "same")
