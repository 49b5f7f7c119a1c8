"""A row of totals under a table, which would double every sum if it were taken for a record."""

import re
from collections.abc import Sequence
from dataclasses import replace

from lakegate.engine import Session
from lakegate.readers.headers import is_figures
from lakegate.readers.source import FAULT, Request, Source, fault_literal
from lakegate.units.wording import FileCode

_LABEL = re.compile(r"(?i)((grand )?totals?|sum|summe|gesamt|totaal|totale):?")


def mark_totals(session: Session, source: Source, last: Sequence[str], request: Request) -> Source:
    """Mark the `last` record as malformed if it has a gap, a label such as `Total`, and then only figures."""
    filled = [cell.strip() for cell in last if cell.strip()]
    figures = ["0" if cell.startswith("=") else cell for cell in filled[1:]]
    if len(filled) == len(last) or not (is_figures(figures) and _LABEL.fullmatch(filled[0])):
        return source
    (line,) = session.row(f"SELECT coalesce(max(_line), 0) FROM ({source.rows})")
    fault = f"if(_line = {line}, {fault_literal(FileCode.RECORD_IS_TOTALS)}, {FAULT})"
    return replace(source, rows=f"SELECT * REPLACE ({fault} AS {FAULT}) FROM ({source.rows})")
