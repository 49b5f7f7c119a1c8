"""Sets of files in the oracle: the feeds' files of one sender and name."""

OUTSIDER = "set"
WAS_INCOMPLETE = "incomplete"


def members(oracle, delivery):
    """The deliveries of this one's set, in any state and in order of arrival; or else itself."""
    if not delivery.set_key:
        return [delivery]
    return [other for other in oracle.deliveries if other.set_key == delivery.set_key]


def group(oracle, delivery):
    """The pending deliveries that share its verdict."""
    return [member for member in members(oracle, delivery) if member.is_pending]


def is_outsider(oracle, delivery):
    """Whether it came for a set that was published without its feed."""
    return oracle.has_set and not delivery.set_key


def is_incomplete(oracle, delivery):
    if not (delivery.set_key and delivery.is_pending):
        return False
    pending = group(oracle, delivery)
    if any(member.state == "published" for member in members(oracle, delivery)):
        return False
    is_approved = any(WAS_INCOMPLETE in member.waived for member in pending)
    return not is_approved and {member.feed for member in pending} != oracle.feeds.keys()


def assemble(oracle):
    """Put each pending delivery in its set, where a later file of its name replaces it at once."""
    for delivery in oracle.having("held", "waiting") if oracle.has_set else ():
        published = {other.feed for other in oracle.having("published") if other.set_key == delivery.name}
        fits = not published or delivery.feed in published or delivery.is_correction or delivery.was_published
        delivery.set_key = delivery.name if fits or OUTSIDER in delivery.waived else ""
        namesakes = [
            other
            for other in oracle.feeds[delivery.feed].deliveries
            if other.name == delivery.name and other.number < delivery.number and other.state != "replaced"
        ]
        for other in namesakes:
            if other.is_pending and other.set_key:
                other.state = "replaced"
        if not (delivery.is_correction or delivery.was_published):
            standing = [other for other in namesakes if other.state != "replaced"]
            first = members(oracle, delivery)[0]
            time = delivery.time if oracle.feeds[delivery.feed].contract.dated else first.arrived
            delivery.place = standing[-1].place if standing else (time, first.number)


def drop_unchanged(oracle):
    """A set that is sent again with nothing changed stays as it was."""

    def is_unchanged(delivery):
        earlier = [
            other
            for other in oracle.feeds[delivery.feed].deliveries
            if other.name == delivery.name and other.number < delivery.number and other.state != "replaced"
        ]
        is_new = not (delivery.is_judged or delivery.is_correction)
        return is_new and bool(earlier) and earlier[-1].sent == delivery.sent

    for delivery in oracle.having("held", "waiting") if oracle.has_set else ():
        pending = group(oracle, delivery)
        if not is_incomplete(oracle, delivery) and all(map(is_unchanged, pending)):
            for member in pending:
                member.state, member.set_key = "replaced", ""
