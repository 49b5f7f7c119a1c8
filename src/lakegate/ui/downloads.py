"""Files to take away. All are attachments, so that a browser never runs what a producer sent."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote
from uuid import UUID

from flask import Blueprint, abort, request, send_file
from werkzeug import Response

from lakegate import Rows
from lakegate.lake.rows import exact_rows
from lakegate.lake.value_text import csv_cell
from lakegate.storage.scratch import scratch_folder
from lakegate.ui import words
from lakegate.ui.evidence import readable
from lakegate.ui.report import report_page
from lakegate.ui.senders import asked_span
from lakegate.ui.site import may_download, may_have_masks, review
from lakegate.units import Batch

views = Blueprint("downloads", __name__)

_CHUNK = 64 * 1024


@views.get("/original")
def original() -> Response:
    lake = review()
    unit = lake.unit(request.args["ref"])
    if not may_download(unit):
        abort(403, "This file may hold values that are masked. In Python, `fetch` gives it.")
    response = send_file(lake.fetch(unit.id), "application/octet-stream")
    return _attached(response, _name(unit.ref) + ("" if unit.schema is None else ".parquet"))


@views.get("/rows.csv")
def rows() -> Response:
    lake, ref, check = review(), request.args["ref"], request.args.get("check")
    result_rows = lake.quarantine(ref) if check is None else lake.failing_rows(ref, check)
    response = Response(_csv(result_rows), mimetype="text/csv")
    response.call_on_close(result_rows.close)
    return _attached(response, f"{check or 'quarantine'}.csv")


@views.get("/report")
def report() -> Response:
    page = report_page(review(), request.args["ref"], **asked_span())
    return _attached(Response(page, mimetype="text/html"), "report.html")


@views.get("/rejects")
def rejects() -> Response:
    lake, ref = review(), request.args["ref"]
    suffix = "csv" if request.args.get("format") == "csv" else "xlsx"
    if isinstance(target := lake.target(ref), Batch) and may_have_masks(target.feed, UUID(target.id)):
        abort(403, "These records hold values that are masked. `lakegate rejects` writes them.")
    with scratch_folder() as folder:
        lake.rejects(ref, path := Path(folder, f"rejects.{suffix}"))
        return _attached(Response(path.read_bytes(), mimetype="application/octet-stream"), path.name)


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
    columns = [name for name, _ in result_rows.schema]
    writer.writerow(map(csv_cell, columns))
    for row in exact_rows(result_rows):
        writer.writerow(map(csv_cell, readable(columns, row)))
        if text.tell() > _CHUNK:
            yield text.getvalue()
            text.seek(0)
            text.truncate()
    yield text.getvalue()
