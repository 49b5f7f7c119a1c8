"""What every command shares: options, the open lake, and how it ends."""

import functools
import inspect
import shlex
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

import typer

import lakegate
from lakegate.cli.output import print_json, progress_bar
from lakegate.errors import UsageError

if TYPE_CHECKING:
    from lakegate import Lake

T = TypeVar("T")

NEEDS_DECISION = 3

Folder = Annotated[Path | None, typer.Option("-C", metavar="DIR", help="The project's folder.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Branch = Annotated[
    str | None, typer.Option("--branch", metavar="NAME", help="By default LAKEGATE_BRANCH, or else main.")
]
Ref = Annotated[str, typer.Argument(metavar="REF", help="feed/name, layer.table[@partition] or a unit's id.")]
ReasonOption = Annotated[str, typer.Option("--reason", help="Why; it goes on record.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what would happen, and change nothing.")]
Labels = Annotated[list[str] | None, typer.Option("--label", metavar="NAME=VALUE", help="Repeatable.")]
RowFormat = Annotated[
    Literal["table", "csv", "json"], typer.Option("--format", help="How to print the rows.")
]


@dataclass
class Call:
    """The shared options of the command being run. They may come before or after its name."""

    folder: Path | None = None
    as_json: bool = False
    branch: str | None = None

    @property
    def root(self) -> Path:
        return self.folder or Path()

    def spell(self, *words: str) -> str:
        """Return a command for the user to run next, safe to paste into a shell."""
        folder = ["-C", str(self.folder)] if self.folder else []
        return shlex.join(["lakegate", *folder, *words, *(["--branch", self.branch] if self.branch else [])])


call = Call()


def command(function: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options `-C` and `--json`."""

    @functools.wraps(function)
    def with_shared(folder: Path | None, as_json: bool, **options: Any) -> None:
        call.folder, call.as_json = folder or call.folder, as_json or call.as_json
        function(**options)

    return _with_options(with_shared, function, folder=(None, Folder), as_json=(False, AsJson))


def on_a_branch(function: Callable[..., None]) -> Callable[..., None]:
    """Give a command the option `--branch`."""

    @functools.wraps(function)
    def with_branch(branch: str | None, **options: Any) -> None:
        call.branch = branch
        function(**options)

    return _with_options(with_branch, function, branch=(None, Branch))


def _with_options(
    wrapper: Callable[..., None], function: Callable[..., None], **options: tuple[object, object]
) -> Callable[..., None]:
    """Give a wrapper the function's parameters and more, each with its default and annotation."""
    signature = inspect.signature(function)
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind)
        for name, (default, kind) in options.items()
    ]
    wrapper.__signature__ = signature.replace(parameters=[*signature.parameters.values(), *added])  # type: ignore[attr-defined]
    wrapper.__annotations__ = function.__annotations__ | {name: kind for name, (_, kind) in options.items()}
    return wrapper


@contextmanager
def opened() -> Iterator["Lake"]:
    """Open the project's lake, and show its progress on a terminal until the block ends."""
    with progress_bar() as progress:
        yield lakegate.open(call.root, progress=progress, branch=call.branch)


def finish(result: T, render: Callable[[T], None], code: int = 0) -> None:
    """Print a result for a person or as JSON, and exit."""
    (print_json if call.as_json else render)(result)
    if code:
        raise typer.Exit(code)


def parse_labels(pairs: list[str] | None) -> dict[str, str]:
    labels = {}
    for pair in pairs or ():
        name, equals, value = pair.partition("=")
        if not (name and equals):
            raise UsageError(f"Write the label `{pair}` as NAME=VALUE.")
        labels[name] = value
    return labels
