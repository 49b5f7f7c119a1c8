"""What readers may see of a delivery, under the masks that its feed has now."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from lakegate.engine import Session
from lakegate.project import Feed
from lakegate.units import Batch
from lakegate.units.hidden import has_marks

if TYPE_CHECKING:
    from lakegate.readers import Source


def has_masks(feed: Feed | None, batches: Iterable[Batch]) -> bool:
    """Whether a feed has masks; or, if it is no longer defined, whether any of its batches had."""
    return bool(feed.masked) if feed else any(has_marks(batch.gate_key) for batch in batches)


def shown_source(session: Session, feed: Feed | None, batch: Batch, source: "Source") -> "Source":
    """Return one of a batch's files for `raw.*`, if its feed `has_masks`."""
    from lakegate.gate.columns import match
    from lakegate.gate.masked_fields import all_hidden, misplaced_cells, with_hidden_cells

    if not feed or misplaced_cells(source):
        return with_hidden_cells(source, all_hidden(source))
    return with_hidden_cells(source, match(session, source, feed.for_sender(batch.sender), ()).masked)


def may_show_records(feed: Feed | None, batch: Batch) -> bool:
    """Whether a batch's quarantine was stored under the present contract of a feed that `has_masks`."""
    if not feed:
        return has_marks(batch.gate_key)
    from lakegate.pipeline.definitions import rows_key

    return batch.gate_key.startswith(rows_key(feed.for_sender(batch.sender)))


def may_show_failures(feed: Feed | None, batch: Batch) -> bool:
    """Whether a batch's failing rows were stored under all the masks that its feed has now."""
    if not (feed and feed.masked):
        return True
    from lakegate.checks.masks import Masks

    return Masks.of(feed).are_marked_in(batch.gate_key)
