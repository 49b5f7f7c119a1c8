"""`lakegate status`."""

from lakegate.cli.app import NEEDS_DECISION, command, finish, on_a_branch, opened
from lakegate.cli.render import overview


@command
@on_a_branch
def status() -> None:
    """Show what is held, waiting, dirty or late."""
    with opened() as lake:
        result = lake.status()
    finish(result, overview.render_status, NEEDS_DECISION if result.needs_decision else 0)
