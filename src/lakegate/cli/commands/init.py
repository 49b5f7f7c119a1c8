"""`lakegate init`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from lakegate.cli.app import call, command, finish
from lakegate.cli.output import complain, say, say_table
from lakegate.errors import UsageError, counted, require_extra

if TYPE_CHECKING:
    from lakegate.infer import Draft, DraftedFeed
    from lakegate.infer.preview import Preview

_COLUMNS_SHOWN = 8


@dataclass(frozen=True)
class Started:
    written: list[str]
    feeds: list["DraftedFeed"]
    notes: list[str]


@command
def init(
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[FILES]...", help="Data files, folders of them, a dbt project or one ODCS contract."
        ),
    ] = None,
) -> None:
    """Start a project from data files.

    Writes a lakegate.yaml that fits them; with no files, a small example. Nothing is overwritten.
    """
    from lakegate import infer
    from lakegate.project.dbt import DBT_PROJECT_FILE

    infer.refuse_existing(call.root)
    paths = [
        path if path.exists() or not (call.root / path).exists() else call.root / path for path in files or ()
    ]
    if any(path.suffix.lower() in (".yaml", ".yml") for path in paths):
        draft = _from_contract(paths)
    elif dbt_folders := [path for path in paths if (path / DBT_PROJECT_FILE).is_file()]:
        draft = _with_dbt(dbt_folders, [path for path in paths if path not in dbt_folders])
    else:
        draft = infer.draft_project(call.root, paths) if paths else infer.starter_project()
    infer.create_project(call.root, draft)
    written = [str(call.root / name) for name in draft.files]
    finish(Started(written, list(draft.feeds), list(draft.notes)), _render)


def _with_dbt(folders: list[Path], data: list[Path]) -> "Draft":
    if len(folders) > 1:
        raise UsageError("Give `init` only one dbt project.")
    require_extra("dbt", "A dbt project")
    from lakegate.dbt.draft import draft_with_dbt
    from lakegate.infer import draft_project

    return draft_with_dbt(call.root, folders[0], draft_project(call.root, data) if data else None)


def _from_contract(paths: list[Path]) -> "Draft":
    from lakegate.infer import Draft
    from lakegate.odcs import import_contract
    from lakegate.project import PROJECT_FILE

    if len(paths) > 1:
        raise UsageError("Give `init` either one contract or data files, not both.")
    text, not_enforced = import_contract(paths[0])
    return Draft({PROJECT_FILE: text}, notes=[f"not enforced: {rule}" for rule in not_enforced])


def _render(started: Started) -> None:
    for note in started.notes:
        complain("warning", note)
    say(f"Wrote {', '.join(started.written)}.")
    if started.feeds:
        shown = 5 if any(feed.senders for feed in started.feeds) else 4
        rows = (
            (feed.name, f"{feed.files:,}", f"{feed.rows:,}", feed.columns, feed.senders or "")[:shown]
            for feed in started.feeds
        )
        say_table(["feed", "files", "rows", "columns", "senders"][:shown], rows, indent=2)
    for feed in started.feeds:
        if feed.preview:
            _render_preview(feed.name, feed.preview)
    say("Look it over, then: ", (call.spell("run"), "bold"))


def _render_preview(feed: str, preview: "Preview") -> None:
    hidden = len(preview.columns) - _COLUMNS_SHOWN
    more = f" (and {counted(hidden, 'more column')})" if hidden > 0 else ""
    say(f"{feed}, as read from {preview.file}{more}:")
    say_table(
        preview.columns[:_COLUMNS_SHOWN], (row[:_COLUMNS_SHOWN] for row in preview.rows), indent=2, widest=24
    )
    for what in preview.left_out:
        say(f"  Left out: {what}.")
