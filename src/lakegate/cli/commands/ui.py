"""`lakegate ui`."""

import os
import sys
from typing import Annotated

import typer

import lakegate
from lakegate.cli.app import call, command, on_a_branch
from lakegate.cli.output import complain, print_json, say
from lakegate.errors import missing_extra


@command
@on_a_branch
def ui(
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 picks a free one.")] = 8642,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Any but loopback needs LAKEGATE_UI_TOKEN.")
    ] = "127.0.0.1",
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A host name to answer to; repeatable.")
    ] = None,
    read_only: Annotated[bool, typer.Option("--read-only", help="Offer no actions.")] = False,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Do not open a browser.")] = False,
) -> None:
    """Serve the review page, to see what is held and decide it."""
    import threading
    import webbrowser

    try:
        from lakegate.ui.guards import TOKEN_VARIABLE, Access
        from lakegate.ui.server import listen
    except ModuleNotFoundError as error:
        raise missing_extra("ui", "The review page") from error

    access = Access(host, tuple(allow_host or ()), os.environ.get(TOKEN_VARIABLE) or None, read_only)
    if os.environ.get(TOKEN_VARIABLE) == "":
        complain(
            "warning",
            f"{TOKEN_VARIABLE} is empty, so the page asks for no token. Set it to a secret, or unset it.",
        )
    server = listen(lakegate.open(call.root, branch=call.branch), access, port)
    if call.as_json:
        print_json({"url": server.url})
    else:
        say("The review page is at ", (server.url, "cyan"), " (Ctrl+C stops it)")
    sys.stdout.flush()
    if not no_browser:  # A text browser would not return until it was closed.
        threading.Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
    server.run()
