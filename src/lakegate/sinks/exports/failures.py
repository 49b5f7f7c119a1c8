"""Another library's error, in words that are safe to log."""

import re

from lakegate.errors import redact
from lakegate.project.exports import Export

_SECRET_PROPERTY = re.compile("token|secret|password|credential|key|header|auth", re.IGNORECASE)


def library_cause(error: Exception, settings: Export) -> str:
    text = redact(" ".join(str(error).split()))
    for name, value in (settings.catalog or {}).items():
        if value and _SECRET_PROPERTY.search(name):
            text = text.replace(value, "***")
    return text[:500].rstrip(".") or type(error).__name__
