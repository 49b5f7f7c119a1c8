"""Control totals: what a sender says about its own file."""

from pydantic import Field

from lakegate.project.fields import Definition, Scalar

DIGESTS = ("md5", "sha256")
KNOWN_FIGURES = ("rows", "bytes", *DIGESTS)
"""These need no entry in `totals`."""


class Sidecar(Definition):
    suffix: str = Field(min_length=1, pattern=r"^[^/*?\[]+$")
    """Added to a file's name, it gives the name of its sidecar."""
    pattern: str | None = None
    """A regular expression to search it for. Named groups are the sender's figures."""


class Control(Definition):
    first_line: str | None = None
    """A regular expression that the first line must match. Named groups are the sender's figures."""
    last_line: str | None = None
    """Likewise for the last line."""
    sidecar: Sidecar | None = None
    """A second file, which each delivery waits for."""
    totals: dict[str, Scalar] = Field(default_factory=dict)
    """For each figure but `rows`, `bytes`, `md5` and `sha256`: the aggregate that it must equal."""

    @property
    def patterns(self) -> dict[tuple[str, ...], str]:
        """The regular expressions that are set, by their paths below `control`."""
        given = {
            ("first_line",): self.first_line,
            ("last_line",): self.last_line,
            ("sidecar", "pattern"): self.sidecar.pattern if self.sidecar else None,
        }
        return {path: pattern for path, pattern in given.items() if pattern is not None}
