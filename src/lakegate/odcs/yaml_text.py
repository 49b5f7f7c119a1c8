"""Writing YAML that readers of versions 1.1 and 1.2 take alike."""

import io
from decimal import Decimal
from typing import Any

from ruamel.yaml import YAML, ScalarNode
from ruamel.yaml.representer import RoundTripRepresenter
from ruamel.yaml.resolver import VersionedResolver

_TAG = "tag:yaml.org,2002:"
_OLDER_READER = VersionedResolver(version=(1, 1))


class _Representer(RoundTripRepresenter):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def text(self, text: str) -> ScalarNode:
        """Quote what version 1.1 takes for another type, such as `no` and `1:30`. The writer sees to 1.2."""
        is_text = str(_OLDER_READER.resolve(ScalarNode, text, (True, False))) == f"{_TAG}str"
        style = '"' if not text.isprintable() else None if is_text else "'"
        return self.represent_scalar(f"{_TAG}str", text, style)

    def number(self, number: Decimal | float) -> ScalarNode:
        """Write every digit and no exponent, since version 1.1 takes `1e-07` for text."""
        digits = f"{Decimal(str(number)):f}"
        return self.represent_scalar(_TAG + ("float" if "." in digits else "int"), digits)


_Representer.add_representer(str, _Representer.text)
_Representer.add_representer(float, _Representer.number)
_Representer.add_representer(Decimal, _Representer.number)


def to_yaml(value: dict[str, Any]) -> str:
    yaml, text = YAML(), io.StringIO()
    yaml.Representer = _Representer
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.width = 4096
    yaml.dump(value, text)
    return text.getvalue()
