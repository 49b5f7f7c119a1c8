"""A crash, a full disk or an I/O error at any step leaves the old state or the new, and nothing stuck."""

import pytest
from crash_faults import DEATH, DISK_FULL, FAULTS, IO_ERROR, run_child, steps_to_strike
from crash_lake import COMMANDS, Scene

pytestmark = pytest.mark.slow


def steps_of(scene):
    scene.reset()
    clean = run_child(scene.project.root, scene.arguments, scene.temporary)
    assert clean.said.code == 0, clean.said.text
    return clean.steps


def strike(scene, steps, fault, at):
    scene.reset()
    try:
        outcome = run_child(scene.project.root, scene.arguments, scene.temporary, fault, at)
        assert outcome.said is None if fault == DEATH else len(outcome.steps) > at, "the fault was not met"
        return scene.check_interrupted(outcome.said)
    except BaseException as failure:
        failure.add_note(f"{fault} at step {at} of {scene.name}: {steps[at]}")
        raise


def last(steps, step):
    return len(steps) - 1 - steps[::-1].index(step)


@pytest.mark.parametrize("command", ["run", "replace"])
def test_one_catalog_commit_is_what_switches_the_state(tmp_path, base_settings, command):
    scene = Scene(tmp_path, command, base_settings)
    steps = steps_of(scene)
    commit = steps.index("catalog commit", steps.index("catalog INSERT INTO lakegate_commits"))
    assert strike(scene, steps, DEATH, commit) == "old"
    assert strike(scene, steps, DEATH, commit + 1) == "new"
    assert strike(scene, steps, DISK_FULL, steps.index("copy")) == "old"
    assert strike(scene, steps, IO_ERROR, last(steps, "copy")) == "old"


def test_gc_records_before_it_deletes(tmp_path, base_settings):
    scene = Scene(tmp_path, "gc", base_settings)
    steps = steps_of(scene)
    assert steps.index("catalog commit", steps.index("catalog INSERT INTO lakegate_events")) < steps.index(
        "delete"
    )
    strike(scene, steps, DEATH, steps.index("delete") + 1)


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("command", COMMANDS)
def test_a_fault_at_every_step(tmp_path, base_settings, command, fault):
    scene = Scene(tmp_path, command, base_settings)
    steps = steps_of(scene)
    due = steps_to_strike(steps, fault)
    states = [strike(scene, steps, fault, at) for at in due]
    print(f"{command}, {fault}: {len(due)} steps, {states.count('old')} old, {states.count('new')} new")
    assert states[0] == ("new" if command == "gc" else "old")
