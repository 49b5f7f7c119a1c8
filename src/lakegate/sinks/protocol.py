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
    def pending(self, state: LakeState, cursor: Cursor | None) -> tuple[list[Message], Cursor]:
        """Return the messages that have become due since `cursor`, and the cursor that follows them.

        A new sink has no cursor. Every run calls this, so it writes nothing and loads no engine.
        """

    def send(self, message: Message, writer: Writer) -> None:
        """Send one message, or raise. After a crash it may be given the same message again.

        `Refused` says that the fault is this message's own, so that later ones need not wait for it.
        """
