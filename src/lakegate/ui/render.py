"""The templates. Every value in them is escaped, so whatever a file holds stays text."""

import re

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from lakegate.errors import counted
from lakegate.ui import words


def _finalize(value: object) -> object:
    return words.visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _sentence(message: str) -> Markup:
    """A message of Lakegate's, with what it quotes in backticks set as code."""
    pieces = re.split(r"`([^`]*)`", words.visible(message))
    return Markup().join(Markup("<code>%s</code>") % each if n % 2 else each for n, each in enumerate(pieces))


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
        *(words.mark, words.text, words.cut, words.squeeze, words.number, words.size, words.when, words.some),
        *(words.amount, words.outcome, words.subject, words.unit_state, counted),
    )
    templates.filters |= {each.__name__: each for each in filters} | {
        "sentence": _sentence,
        "values": dict.values,
    }
    return templates
