"""Which page of a long list is shown."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Paging:
    number: int
    """From 1."""
    size: int
    total: int

    @classmethod
    def within(cls, number: int, size: int, total: int) -> "Paging":
        return cls(min(max(number, 1), max(-(-total // size), 1)), size, total)

    @property
    def offset(self) -> int:
        return (self.number - 1) * self.size

    @property
    def end(self) -> int:
        return min(self.offset + self.size, self.total)
