"""What readers may see of a delivery, under the masks that its feed has now."""

from typing import TYPE_CHECKING

from lakegate.engine import Session
from lakegate.project import Feed
from lakegate.units import Batch
from lakegate.units.hidden import has_marks

if TYPE_CHECKING:
    from lakegate.readers import Source


def shown_source(session: Session, feed: Feed | None, batch: Batch, source: "Source") -> "Source":
    """Return one of a batch's files for `raw.*`. `feed` is None if it is no longer defined."""
    if not (feed.masked if feed else has_marks(batch.gate_key)):
        return source
    from lakegate.gate.columns import match
    from lakegate.gate.masked_fields import all_hidden, misplaced_cells, with_hidden_cells

    if not feed or misplaced_cells(source):
        return with_hidden_cells(source, all_hidden(source))
    return with_hidden_cells(source, match(session, source, feed.for_sender(batch.sender), ()).masked)


def may_show_records(feed: Feed | None, batch: Batch) -> bool:
    """Whether a batch's quarantined records were stored under the present contract, if that has masks."""
    if not (feed and feed.masked):
        return True
    from lakegate.pipeline.definitions import rows_key

    return batch.gate_key.startswith(rows_key(feed.for_sender(batch.sender)))


def may_show_failures(feed: Feed | None, batch: Batch) -> bool:
    """Whether a batch's failing rows were stored under all the masks that its feed has now."""
    if not (feed and feed.masked):
        return True
    from lakegate.checks.masks import Masks

    return Masks.of(feed).are_marked_in(batch.gate_key)
