"""What the loop in `update` asks of a sink."""

from typing import Any, Protocol

from lakegate.catalog import LakeState, Writer

Message = dict[str, Any]
"""What is to be sent, as JSON values. It waits in the catalog, so it names an event and never quotes it."""

RECIPIENT = "recipient"
"""A key that a message may have. A failure then holds back only the messages with the same value."""

Cursor = dict[str, Any]
"""How far a sink has looked, as JSON values."""


class Sink(Protocol):
    key: str
    """What its cursor and unsent messages are stored under. It holds no secret."""

    def pending(self, state: LakeState, cursor: Cursor | None) -> tuple[list[Message], Cursor]:
        """Return the messages that have become due since `cursor`, and the cursor that follows them.

        A new sink has no cursor. Every run calls this, so it writes nothing and loads no engine.
        """

    def send(self, message: Message, writer: Writer) -> None:
        """Send one message, or raise. After a crash it may be given the same message again."""
