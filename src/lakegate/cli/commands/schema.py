"""`lakegate schema`."""

import json

from lakegate.cli.app import command


@command
def schema() -> None:
    """Print the JSON Schema of lakegate.yaml, for editors."""
    from lakegate.project.json_schema import json_schema

    print(json.dumps(json_schema(), indent=1))
