"""The state machine and the crash tests, with the catalog in PostgreSQL."""

from collections import Counter

import pytest
from crash_faults import DEATH
from crashes import test_faults
from crashes.scenes import Run
from crashes.sweep import sweep
from crashes.test_writers import *  # noqa: F403 - its tests and fixtures, collected again here.
from machine.sequences import STEPS, run_sequence
from thoroughness import sampled

pytestmark = pytest.mark.slow


@pytest.fixture
def base_settings(postgres):
    return {"catalog": postgres.url(postgres.new_database())}


@pytest.mark.parametrize("seed", range(sampled(4)))
def test_the_lake_agrees_with_the_oracle(base_settings, s3, warehouse, seed):
    tally = Counter()
    run_sequence(seed, tally, settings={**base_settings, "storage": s3.new_bucket()}, warehouse=warehouse)
    assert tally["steps"] == STEPS


@pytest.mark.parametrize("command", ["run", "replace"])
def test_the_last_commit_switches_the_state(tmp_path, base_settings, command):
    test_faults.test_one_catalog_commit_is_what_switches_the_state(tmp_path, base_settings, command)


def test_gc_records_before_it_deletes(tmp_path, base_settings):
    test_faults.test_gc_records_before_it_deletes(tmp_path, base_settings)


def test_deaths_throughout_a_run(tmp_path, base_settings):
    sweep(Run(tmp_path, base_settings), count=20, faults=[DEATH])
