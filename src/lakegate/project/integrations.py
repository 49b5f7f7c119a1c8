"""Settings for the tools that a lake reports to."""

from lakegate.project.fields import Definition


class Integrations(Definition):
    """The top-level keys of `lakegate.yaml` that only `interop` reads."""

    @property
    def has_integrations(self) -> bool:
        return any(getattr(self, name) for name in Integrations.model_fields)
