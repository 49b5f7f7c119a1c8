"""The check that each note of a `sales` delivery is among those of `items`."""

from machine import oracle_sets

REFERENCES = "known_note"


def has_orphans(oracle, delivery, in_turn=True):
    """A set's member passes if it does so in its turn, before later sets overwrite its partner."""
    contract = oracle.feeds[delivery.feed].contract
    if not contract.references or REFERENCES in delivery.waived:
        return False
    notes = {row.note for row in contract.accepted(delivery.rows) if not contract.is_deletion(row)}
    items = oracle.feeds["items"]

    def are_known():
        return notes <= {None, *(row.note for row, _ in items.table(with_awaited=contract.waits_for_all))}

    if are_known():
        return False
    partners = [one for one in items.having("published") if one in oracle_sets.members(oracle, delivery)]
    later = items.later_than(partners[0]) if in_turn and partners and items.contract.mode != "append" else []
    with oracle.supposing(gone=later):
        return not are_known()


def set_has_orphans(oracle, delivery):
    """Whether it has, or any other published member of its set."""
    members = oracle_sets.members(oracle, delivery)
    return any(has_orphans(oracle, member) for member in members if member.state == "published")
