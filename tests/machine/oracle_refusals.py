"""When a change to published deliveries is refused. Each function takes the oracle with the change made."""

from machine import oracle_sets
from machine.oracle_references import has_orphans, set_has_orphans


def may_refuse_amendment(oracle, delivery):
    """Whether a published delivery fails with its amendment. No approval covers what that makes worse."""
    feed = oracle.feeds[delivery.feed]
    delivery.waived &= {"repeat"}
    decided = feed.having("rejected", "recalled", "replaced")
    return bool(
        feed.failures(delivery, feed.having("published"), decided) - delivery.waived
        or set_has_orphans(oracle, delivery)
        or oracle.trial_failures()
        or oracle_sets.group(oracle, delivery)
    )


def must_refuse_contract(oracle, name):
    feed = oracle.feeds[name]
    failures = (feed.row_failures(delivery) - delivery.waived for delivery in feed.having("published"))
    return any(failures) or feed.has_key_twice()


def may_refuse_contract(oracle, name):
    """A failure that a delivery already had counts only if the edit makes it worse."""
    feed = oracle.feeds[name]
    published = feed.having("published")
    return feed.has_key_twice() or any(
        feed.row_failures(one) or has_orphans(oracle, one, in_turn=False) for one in published
    )
