"""The `lakegate` command. It renders what the lake returns and holds no rules."""

import gc
import io
import logging
import os
import sys
import warnings

from lakegate.cli.app import call
from lakegate.cli.commands import build_app
from lakegate.cli.output import complain, print_json
from lakegate.errors import DirtyWarning, LakegateError, redact


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        complain("warning", record.getMessage())


def start() -> None:
    """Run the installed command, and report an unexpected exception as a bug."""
    # Start-up makes many objects and little garbage; collecting less often saves a tenth of a second.
    gc.set_threshold(500_000)
    # Freeing one large block stops glibc from returning each chunk of a file to the kernel, at great cost.
    bytes(8 << 20)
    # Looking for plugins reads every installed package's metadata, and one could report what is validated.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    try:
        main(sys.argv[1:])
    except Exception as error:
        if os.environ.get("LAKEGATE_DEBUG"):
            raise
        cause = redact(f"{type(error).__name__}: {error}")
        _fail(
            f"A bug in Lakegate ({cause}). The lake is whole; set LAKEGATE_DEBUG=1 for details to report.", 1
        )
    finally:
        gc.freeze()


def main(arguments: list[str]) -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
    logger, handler = logging.getLogger("lakegate"), _Warnings(logging.WARNING)
    logger.addHandler(handler)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", DirtyWarning)
            warnings.showwarning = lambda message, *_, **__: complain("warning", str(message))
            build_app(arguments)(arguments, prog_name="lakegate")
    except LakegateError as error:
        _fail(str(error), error.exit_code)
    except BrokenPipeError:  # Such as `| head`. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        _fail(redact(f"{error.filename or 'A file'}: {error.strerror or error}."), 1)
    finally:
        logger.removeHandler(handler)


def _fail(message: str, code: int) -> None:
    complain("error", message)
    if call.as_json:
        print_json({"error": message, "exit_code": code})
    sys.exit(code)
