"""The commands. Each is the function of its name, in the module of its name."""

from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

import lakegate
from lakegate.cli.app import AsJson, Folder, call

_COMMANDS = [
    *("demo", "init", "run", "ingest", "approve", "reject", "recall", "rejects", "amend", "erase"),
    *("status", "show", "sql", "log", "diff", "lineage", "branches", "ui", "drill", "test"),
    *("publish", "replicate", "export", "verify", "compact", "gc", "copy", "schema"),
]
"""In the order that help lists them."""


def build_app(arguments: Sequence[str] = ()) -> typer.Typer:
    """Return the app, with only the command that `arguments` name, if any: each takes time to set up."""
    app = typer.Typer(
        help="A lakehouse for data that other people send you. Try `lakegate demo`.",
        epilog="Exit codes: 0 done; 1 fault; 2 wrong usage or definition; 3 needs a decision.",
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    app.callback()(_set_shared_options)
    words = (word for word, before in zip(arguments, ["", *arguments], strict=False) if before != "-C")
    asked = next((word for word in words if word not in ("-C", "--json")), "")
    for name in [asked] if asked in _COMMANDS else _COMMANDS:
        app.command(name)(getattr(import_module(f"{__name__}.{name}"), name))
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"lakegate {lakegate.__version__}")
        raise typer.Exit


def _set_shared_options(
    folder: Folder = None,
    as_json: AsJson = False,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    call.folder, call.as_json, call.branch = folder, as_json, None
