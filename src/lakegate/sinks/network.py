"""Saying why a request failed, without quoting its URL."""

import ssl

from lakegate.errors import LakegateError

TIMEOUT_SECONDS = 10


class Unsent(LakegateError):
    """The receiver did not take a message. The text holds no part of its URL."""


def network_cause(error: BaseException) -> str:
    """Return why a request failed, in the system's words; libraries' own messages quote the URL."""
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, TimeoutError):
            return f"no answer in {TIMEOUT_SECONDS} seconds"
        if isinstance(cause, ssl.SSLError):
            return f"TLS failed ({cause.reason})"
        if isinstance(cause, OSError) and isinstance(cause.errno, int) and cause.strerror:
            return cause.strerror
        error, cause = cause, cause.__cause__ or cause.__context__
    return type(error).__name__
