"""A stored file's records as they were sent, for `raw.*`."""

import sys
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from lakegate.engine import Session, ident
from lakegate.project import Limits, ReadOptions
from lakegate.readers.formats import open_file, open_sources
from lakegate.readers.headers import RECORDS_ABOVE
from lakegate.readers.names import raw_names
from lakegate.readers.source import Request, Source

Place = tuple[str | None, str | None]
"""A member of an archive and one of several sheets. Either is None where the file has none."""


def open_as_recorded(session: Session, path: Path, detected: Mapping[str, Any]) -> list[Source]:
    """Open a stored file as it was read, whatever its contract and the limits now say."""
    unlimited = Limits().model_copy(update=dict.fromkeys(Limits.model_fields, sys.maxsize // 8))
    request = Request(ReadOptions(), unlimited, allow_empty=True, recorded=detected)
    return open_sources(session, path, request, _open)


def _open(session: Session, path: Path, request: Request) -> list[Source]:
    # The header may have been declared, far down or below broken quotes, so reading starts right at it.
    header_row = None if RECORDS_ABOVE in request.recorded else request.recorded.get("header_row")
    return open_file(session, path, replace(request, options=ReadOptions(header_row=header_row)))


def raw_selects(
    session: Session,
    path: Path,
    detected: Mapping[str, Any],
    taken: Iterable[str] = (),
    shown: Callable[[Source], Source] | None = None,
) -> dict[Place, str]:
    """Return SELECTs of every record as sent: text under the headers as sent, and `_line`.

    No header gets a name that is `taken`. `shown` gives a source as it may be shown.
    """
    sources = open_as_recorded(session, path, detected)
    sources = list(map(shown, sources)) if shown else sources
    return {(source.member_name, source.sheet): _select(source, taken) for source in sources}


def _select(source: Source, taken: Iterable[str]) -> str:
    names = raw_names([field.header for field in source.fields], taken)
    cells = "".join(
        f"{field.text} AS {ident(name)}, " for field, name in zip(source.fields, names, strict=True)
    )
    return f"SELECT {cells}_line FROM ({source.rows})"
