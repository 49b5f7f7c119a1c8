"""A crash, a full disk, an I/O error or a power cut leaves the old state or the new, and nothing stuck."""

import pytest
from crash_faults import DEATH, DISK_FULL, IO_ERROR, sample
from crashes.power_cuts import can_follow_syncs
from crashes.scenes import SCENES
from crashes.sweep import cut_the_power, steps_of, strike, sweep

pytestmark = pytest.mark.slow
needs_syncs_followed = pytest.mark.skipif(
    not can_follow_syncs(), reason="it needs Linux, and SQLite as a shared library"
)


def last(steps, step):
    return len(steps) - 1 - steps[::-1].index(step)


@pytest.mark.parametrize("command", ["run", "replace"])
def test_one_catalog_commit_is_what_switches_the_state(tmp_path, base_settings, command):
    scene = SCENES[command](tmp_path, base_settings)
    steps = steps_of(scene)
    commit = steps.index("catalog commit", steps.index("catalog INSERT INTO lakegate_commits"))
    assert strike(scene, steps, DEATH, commit) == "old"
    assert strike(scene, steps, DEATH, commit + 1) == "new"
    assert strike(scene, steps, DISK_FULL, steps.index("copy")) == "old"
    assert strike(scene, steps, IO_ERROR, last(steps, "copy")) == "old"


def test_one_catalog_commit_is_what_upgrades(tmp_path):
    scene = SCENES["upgrade from 2"](tmp_path)
    steps = steps_of(scene)
    commit = steps.index("catalog commit")
    assert [strike(scene, steps, DEATH, at) for at in (commit, commit + 1)] == ["old", "new"]


def test_gc_records_before_it_deletes(tmp_path, base_settings):
    scene = SCENES["gc"](tmp_path, base_settings)
    steps = steps_of(scene)
    assert steps.index("catalog commit", steps.index("catalog INSERT INTO lakegate_events")) < steps.index(
        "delete"
    )
    strike(scene, steps, DEATH, steps.index("delete") + 1)


@pytest.fixture(scope="module", params=SCENES)
def scene(request, tmp_path_factory):
    return SCENES[request.param](tmp_path_factory.mktemp("scene"))


def test_a_fault_at_every_step(scene):
    sweep(scene, count=2)


@needs_syncs_followed
def test_a_power_cut_at_every_sync(scene):
    cut_the_power(scene, count=2)


@needs_syncs_followed
@pytest.mark.parametrize("command", ["first run", "copy"])
def test_a_second_try_syncs_what_the_first_could_not(tmp_path, command):
    scene = SCENES[command](tmp_path)
    syncs = [at for at, step in enumerate(steps_of(scene)) if step == "sync"]
    for at in sample(syncs, 3, command):
        cut_the_power(scene, count=0, failing_step=at)
