"""`run --watch`: running again and again, and speaking only when there is news."""

import signal
import sys
import time
from contextlib import suppress

import lakegate
from lakegate.cli.app import call
from lakegate.cli.output import complain, print_json, say, when
from lakegate.cli.render.runs import render_run
from lakegate.errors import LakegateError, UsageError, redact
from lakegate.units import utc_now


def watch_inboxes(seconds: float) -> None:
    """Run every `seconds` until interrupted or terminated, which is safe at any moment."""
    lake = lakegate.open(call.root, branch=call.branch)
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    say(f"Watching {lake.root} every {seconds:g}s; Ctrl-C stops.", error=True)
    last: lakegate.RunResult | str | None = None
    try:
        with suppress(KeyboardInterrupt):
            while True:
                outcome = _attempt(lake, is_first=last is None)
                if outcome != last:
                    _report(outcome)
                last = outcome
                time.sleep(seconds)
    finally:
        signal.signal(signal.SIGTERM, before)


def _attempt(lake: "lakegate.Lake", is_first: bool) -> "lakegate.RunResult | str":
    """Return a run's result or its error's text, since a fault or a half-saved edit may pass.

    Raises UsageError if the project is wrong at the first run.
    """
    try:
        return lake.run()
    except (LakegateError, OSError) as error:
        if is_first and isinstance(error, UsageError):
            raise
        return redact(str(error))


def _report(outcome: "lakegate.RunResult | str") -> None:
    if isinstance(outcome, str):
        complain("error", outcome)
    elif outcome.commit or outcome.deliveries or outcome.refused or outcome.skipped:
        if call.as_json:
            print_json(outcome)
        else:
            say((when(utc_now()), "dim"))
            render_run(outcome)
        sys.stdout.flush()
