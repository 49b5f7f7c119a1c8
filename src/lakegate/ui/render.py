"""The templates. Every value in them is escaped, so whatever a file holds stays text."""

import re

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from lakegate.errors import counted
from lakegate.lake.display import abridged, full_name, size_text, subject, unit_state
from lakegate.lake.holes import partitions_by_tables
from lakegate.lake.reports import after_status, header_repairs
from lakegate.lake.samples import readable_sample
from lakegate.lake.value_text import cell_text
from lakegate.project import feed_table
from lakegate.ui import words
from lakegate.units.refs import ref_parts
from lakegate.units.wording import percent


def _finalize(value: object) -> object:
    return words.visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _sentence(message: str) -> Markup:
    """Return a message of Lakegate's, with what it quotes in backticks set as code."""
    pieces = re.split(r"`([^`]*)`", words.visible(message))
    return Markup().join(
        Markup("<code>%s</code>") % piece if index % 2 else piece for index, piece in enumerate(pieces)
    )


def environment() -> Environment:
    templates = Environment(
        loader=PackageLoader("lakegate.ui"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_finalize,
        lstrip_blocks=True,
        auto_reload=False,
    )
    filters = (
        *(words.mark, words.cut, words.squeeze, words.number, words.when, words.amount, words.distinct_names),
        *(words.outcome, abridged, full_name, size_text, subject, unit_state, cell_text, counted, percent),
        *(after_status, header_repairs, partitions_by_tables, readable_sample, feed_table, ref_parts),
    )
    templates.filters |= {function.__name__: function for function in filters} | {
        "sentence": _sentence,
        "values": dict.values,
    }
    return templates
