"""Saying why a request failed, without quoting the URL."""

import ssl

from lakegate.errors import LakegateError

TIMEOUT_SECONDS = 10
_OF_THE_MESSAGE = (400, 409, 413, 415, 422)
"""The statuses that fault a request's body. Any other would meet the next message too."""


class Unsent(LakegateError):
    """The receiver did not take a message. The text holds no part of its URL."""


class Refused(Unsent):
    """The receiver is at work, but will not take this message."""


def require_success(status: int) -> None:
    if status // 100 != 2:
        advice = ", a redirect; give the final URL" if status // 100 == 3 else ""
        raise (Refused if status in _OF_THE_MESSAGE else Unsent)(f"the server answered HTTP {status}{advice}")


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
