"""Checks that Lakegate suggests, as a person would write them."""

import io

from lakegate.project.document import escape_variables

Draft = dict[str, object]
"""A check's keys and values."""


def as_yaml(draft: Draft) -> str:
    """Return a check as one line of a `checks` list."""
    from ruamel.yaml import YAML

    writer, text = YAML(typ="safe", pure=True), io.StringIO()
    writer.default_flow_style, writer.width = True, 1 << 20
    writer.representer.sort_base_mapping_type_on_output = False
    writer.dump(draft, text)
    return escape_variables(f"- {text.getvalue().strip()}")
