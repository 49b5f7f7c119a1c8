"""The JSON Schema of `lakegate.yaml`."""

import json

from lakegate.cli.app import command


@command
def schema() -> None:
    """Print the JSON Schema of lakegate.yaml, for editors."""
    from lakegate.project import Settings

    print(json.dumps(Settings.model_json_schema(), indent=1))
