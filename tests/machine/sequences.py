"""Running one seed's sequence of steps."""

import dataclasses
import os
import tempfile
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from random import Random
from unittest import mock

from machine.draws import Draws
from machine.trial import Trial

from lakegate.engine import tasks
from lakegate.models import fold_task

STEPS = 10
_IN_MEMORY = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None


def run_sequence(seed, tally, **servers):
    """Count its steps in `tally`. An error gets a note with the steps, as a test for test_found.py.

    `servers` are a Trial's `settings` and `warehouse`, which must be empty.
    """
    random = Random(seed)
    draws = Draws(random)
    arguments = (f"{name}={_source(value)}" for name, value in draws.project.items() if value)
    calls = [f"trial = Trial(tmp_path, {', '.join(arguments)})"]
    with ExitStack() as stack:
        root = stack.enter_context(tempfile.TemporaryDirectory(prefix="machine-", dir=_IN_MEMORY))
        stack.enter_context(_one_database())
        if draws.is_layered:
            most_layers = random.choice([2, 64])
            stack.enter_context(layered(most_layers))
            calls.insert(0, f"@layered({most_layers})")
        trial = Trial(root, **draws.project, **servers)
        if trial.export:
            stack.enter_context(closing(trial.export))
        try:
            for _ in range(STEPS):
                step, arguments = draws.step(trial)
                calls.append(f"trial.{step}({', '.join(map(repr, arguments))})")
                tally.update([step, "steps"])
                getattr(trial, step)(*arguments)
            calls.append("trial.verify()")
            trial.verify()
        except BaseException as error:
            error.add_note(_as_test(seed, calls))
            raise
    tally["sequences"] += 1


def layered(most_layers):
    """Have folds keep even a few changes in layers. MOST_CHANGED stays under 1, as it is in earnest."""
    return mock.patch.multiple(fold_task, SMALL_ROWS=1, MOST_CHANGED=0.99, MOST_LAYERS=most_layers)


@contextmanager
def _one_database():
    """Opening DuckDB is a quarter of a step. Sessions keep to themselves, so all calls can share one."""
    database = _database()
    with mock.patch.object(tasks, "connect", lambda **config: database.cursor()):
        yield


@cache
def _database():
    return tasks.connect(threads=1)


def _source(value):
    if not dataclasses.is_dataclass(value):
        return repr(value)
    given = (field.name for field in dataclasses.fields(value) if getattr(value, field.name) != field.default)
    return f"{type(value).__name__}({', '.join(f'{name}={getattr(value, name)!r}' for name in given)})"


def _as_test(seed, calls):
    decorators = [call for call in calls if call.startswith("@")]
    body = [f"    {call}".replace("datetime.datetime", "datetime") for call in calls[len(decorators) :]]
    return "\n".join([*decorators, f"def test_seed_{seed}(tmp_path):", *body])
