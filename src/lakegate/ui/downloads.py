"""Files to take away. All are attachments, so that a browser never runs what a producer sent."""

import csv
import io
import re
from collections.abc import Iterator
from urllib.parse import quote

from flask import Blueprint, abort, request, send_file
from werkzeug import Response

from lakegate import Rows
from lakegate.spreadsheets import inert
from lakegate.ui import words
from lakegate.ui.report import report_page
from lakegate.ui.site import site

views = Blueprint("downloads", __name__)

_CHUNK = 64 * 1024


@views.get("/original")
def original() -> Response:
    lake = site().lake
    unit = lake.unit(request.args["ref"])
    if not site().may_download(unit.dataset, unit.is_current):
        abort(403, "This file may hold values that are masked. In Python, `fetch` gives it.")
    response = send_file(lake.fetch(unit.id), "application/octet-stream")
    return _attached(response, _name(unit.ref) + ("" if unit.schema is None else ".parquet"))


@views.get("/rows.csv")
def rows() -> Response:
    lake, ref, check = site().lake, request.args["ref"], request.args.get("check")
    result_rows = lake.quarantine(ref) if check is None else lake.failing_rows(ref, check)
    response = Response(_csv(result_rows), mimetype="text/csv")
    response.call_on_close(result_rows.close)
    return _attached(response, f"{check or 'quarantine'}.csv")


@views.get("/report")
def report() -> Response:
    lake, ref = site().lake, request.args["ref"]
    return _attached(Response(report_page(lake, ref), mimetype="text/html"), "report.html")


def _name(ref: str) -> str:
    return ref.rpartition("/")[2]


def _attached(response: Response, name: str) -> Response:
    name = re.sub(r'[\s"\\/]', "_", words.visible(name))
    plain = re.sub(r"[^\w.@-]", "_", name, flags=re.ASCII)
    disposition = f"attachment; filename=\"{plain}\"; filename*=UTF-8''{quote(name, safe='')}"
    response.headers["Content-Disposition"] = disposition
    return response


def _csv(result_rows: Rows) -> Iterator[str]:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(inert(name) for name, _ in result_rows.schema)
    for row in result_rows:
        writer.writerow(None if value is None else inert(words.text(value)) for value in row)
        if text.tell() > _CHUNK:
            yield text.getvalue()
            text.seek(0)
            text.truncate()
    yield text.getvalue()
