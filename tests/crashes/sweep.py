"""Interrupting a scene's command at each of its steps, or at a seeded sample of them."""

from collections import Counter
from contextlib import contextmanager

from crash_faults import DEATH, FAULTS, images_after_power_cuts, run_child, sample, steps_to_strike


def steps_of(scene):
    scene.reset()
    clean = run_child(scene.command)
    assert clean.said.code == 0, clean.said.text
    return clean.steps


def strike(scene, steps, fault, at):
    scene.reset()
    with _noted(f"{fault} at step {at}: {steps[at]}"):
        outcome = run_child(scene.command, fault, at)
        assert outcome.said is None if fault == DEATH else len(outcome.steps) > at, "the fault was not met"
        return scene.check_interrupted(outcome.said)


def sweep(scene, count, faults=FAULTS):
    """`count` is the size of each fault's sample."""
    steps, name = steps_of(scene), type(scene).__name__
    for fault in faults:
        due = sample(steps_to_strike(steps, fault), count, f"{name} {fault}")
        _report(name, fault, [strike(scene, steps, fault, at) for at in due])


def cut_the_power(scene, count, failing_step=None):
    """Check `count` images from during the command, and all from after it, when its work must last."""
    scene.reset()
    images, name = images_after_power_cuts(scene.command, failing_step), type(scene).__name__
    during = sample([image for image in images if not image.is_after_command], count, name)
    after = [image for image in images if image.is_after_command]
    _report(name, "power cut", [_check(scene, image) for image in (*(during if count else ()), *after)])


def _check(scene, image):
    image.restore(scene.folder)
    with _noted(f"power cut {image.moment}"):
        state = scene.check_interrupted()
        assert state == "new" or not image.is_after_command
    return state


def _report(name, fault, states):
    assert states
    print(f"{name}, {fault}: {len(states)} places, {dict(Counter(states))}")


@contextmanager
def _noted(note):
    try:
        yield
    except BaseException as failure:
        failure.add_note(note)
        raise
