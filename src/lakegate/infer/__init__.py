"""Drafting a project from the files that it will receive."""

from lakegate.infer.project import (
    Draft,
    DraftedFeed,
    create_project,
    draft_project,
    refuse_existing,
    starter_project,
)

__all__ = ["Draft", "DraftedFeed", "create_project", "draft_project", "refuse_existing", "starter_project"]
