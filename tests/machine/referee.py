"""Proving the lake's verdicts: nothing is published that fails, and nothing is kept back without a cause."""

from machine import oracle_sets
from machine.oracle_feeds import PENDING
from machine.oracle_references import REFERENCES, has_orphans, set_has_orphans


class Referee:
    """Made once a step has been applied to the oracle, and before it takes the lake's verdicts."""

    def __init__(self, oracle, on_record, approved):
        self.oracle = oracle
        self.before = {delivery: delivery.state for delivery in oracle.deliveries}
        self.incomplete = {one for one in oracle.deliveries if oracle_sets.is_incomplete(oracle, one)}
        self.on_record = on_record
        """By number: the failures that the lake showed before this step."""
        self.approved = approved
        """The numbers of the deliveries that this step has approved."""

    def prove(self):
        """Raises AssertionError. Call it before the oracle's models are rebuilt."""
        for delivery, before in self.before.items():
            successors = [
                other
                for other in self._newly_published(delivery.feed)
                if other.place == delivery.place and other is not delivery
            ]
            gives_way = any(before == "published" or other.number > delivery.number for other in successors)
            if before not in (*PENDING, "published"):
                assert delivery.state == before, f"{delivery} was {before}"
            elif gives_way or delivery.state == "replaced":
                assert gives_way and delivery.state == "replaced", (
                    f"{delivery} shares a place with {successors}"
                )
            elif delivery in self.incomplete:
                assert delivery.state == "waiting", f"{delivery} lacks its set"
            elif delivery.state == "published":
                assert before == "published" or not (faults := self._faults(delivery)), (
                    f"{delivery}: {faults}"
                )
            elif delivery.state == "held":
                assert self._has_cause_to_hold(delivery), f"nothing holds {delivery}"
                self._allow_for_stall(delivery)
            else:
                assert delivery.state == "waiting", f"{delivery} was {before}"
                assert self._has_cause_to_wait(delivery), f"nothing keeps {delivery} waiting"
            if before == "published" and delivery.is_pending:
                assert self._has_returned_to_a_clash(delivery), f"{delivery} was published"
        for name, feed in self.oracle.feeds.items():
            assert not feed.has_key_twice(), f"{name} has a key twice"

    def _was(self, feed, *states):
        chosen = (one for one in self.oracle.feeds[feed].deliveries if self.before[one] in states)
        return sorted(chosen, key=lambda delivery: (delivery.place, delivery.number))

    def _newly_published(self, feed):
        return [one for one in self._was(feed, *PENDING) if one.state == "published"]

    def _faults(self, delivery):
        """What should have kept a newly published delivery back."""
        oracle, feed = self.oracle, self.oracle.feeds[delivery.feed]
        decided = self._was(delivery.feed, "rejected", "recalled", "replaced")
        in_place = [other for other in self._was(delivery.feed, "published") if other.place == delivery.place]
        faults = feed.failures(delivery, feed.having("published"), decided)
        faults |= feed.failures(delivery, in_place)
        # Whether the table has a key twice is asked of it as a whole, since these rows may be overwritten.
        faults.discard("published_key")
        is_blocked = delivery.feed in oracle.seen_by(oracle.failing | oracle.unbuilt)
        rules = {
            oracle_sets.OUTSIDER: oracle_sets.is_outsider(oracle, delivery),
            REFERENCES: self._was_published_with_orphans(delivery),
            "the rest of its set is not published": bool(oracle_sets.group(oracle, delivery)),
            "a model that sees it stays as it was": is_blocked,
            "later rows only hide its fault": self._is_fault_only_hidden(delivery),
        }
        return (faults | {name for name, fails in rules.items() if fails}) - delivery.waived

    def _was_published_with_orphans(self, delivery):
        if not has_orphans(self.oracle, delivery):
            return False
        # A hold that this step has lifted may have been judged after it.
        lifted = [other for other in self._newly_published("items") if self.before[other] == "held"]
        earlier = [other for other in self._was("items", "published") if other.state == "replaced"]
        with self.oracle.supposing(earlier if lifted else (), lifted):
            return has_orphans(self.oracle, delivery)

    def _is_fault_only_hidden(self, delivery):
        """Whether a model that held it would still fail, were its rows not overwritten."""
        if self.before[delivery] != "held" or delivery.number in self.approved:
            return False
        held_by = {getattr(failure, "model", None) for failure in self.on_record[delivery.number]}
        return any(
            failure.model in held_by
            and not (self.oracle.stands(failure) or self.oracle.may_be_withdrawn(failure))
            for failure in self._failures_in_its_turn(delivery)
        )

    def _failures_in_its_turn(self, delivery):
        """The models' failures once the deliveries that may overwrite this one are left out."""
        feed = self.oracle.feeds[delivery.feed]
        if feed.contract.mode == "append":
            return set()
        with self.oracle.supposing(gone=feed.later_than(delivery)):
            return self.oracle.trial_failures()

    def _has_cause_to_hold(self, delivery):
        oracle, feed = self.oracle, self.oracle.feeds[delivery.feed]
        group = oracle_sets.group(oracle, delivery)
        decided = feed.having("rejected", "recalled", "replaced")
        causes = feed.failures(delivery, feed.having("published"), decided)
        causes |= feed.failures(delivery, feed.having("published", "waiting"))
        causes |= {oracle_sets.OUTSIDER} if oracle_sets.is_outsider(oracle, delivery) else set()
        if causes - delivery.waived:
            return True
        if self.before[delivery] == "held":  # A hold stands while its check cannot be run again.
            others = (member for member in group if member is not delivery)
            if self._is_blocked(group) or any(member.state == "held" for member in others):
                return True
        already = {failure[:2] for failure in oracle.trial_failures() if not oracle.stands(failure)}
        with oracle.supposing(group):
            if set_has_orphans(oracle, delivery):
                return True
            failures = oracle.trial_failures() or self._failures_in_its_turn(delivery)
        return any(failure[:2] not in already for failure in failures) and self._is_first_to_fail(delivery)

    def _is_first_to_fail(self, delivery):
        """Of new deliveries, the first that makes a check fail is held, and not one before it."""
        oracle = self.oracle
        new = [other for feed in oracle.feeds for other in self._newly_published(feed)]
        later = [other for other in new if other.place > delivery.place]
        is_plain = not (oracle.has_set or oracle.feeds[delivery.feed].contract.mode == "replace")
        if (
            delivery.is_judged
            or not is_plain
            or any(other.feed != delivery.feed for other in new)
            or not later
        ):
            return True
        replaced = [other for other in self._was(delivery.feed, "published") if other.state == "replaced"]
        restored = [other for other in replaced if any(other.place == one.place for one in later)]
        with oracle.supposing(restored, later):
            fails_anyway = oracle.trial_failures()
            with oracle.supposing([delivery]):
                return bool(fails_anyway or oracle.trial_failures())

    def _is_blocked(self, group):
        return any(member.feed in self.oracle.seen_by(self.oracle.frozen) for member in group)

    def _has_cause_to_wait(self, delivery):
        oracle = self.oracle
        failures = oracle.feeds[delivery.feed].row_failures(delivery) - delivery.waived
        assert not failures, f"{delivery} fails {failures}"
        group = oracle_sets.group(oracle, delivery)
        if any(member.state == "held" for member in group):
            return True
        if any(member.feed in oracle.seen_by(oracle.unbuilt) for member in group):
            return True
        waiting = [
            other
            for other in oracle.having("waiting")
            if other not in self.incomplete
            and all(member.state == "waiting" for member in oracle_sets.group(oracle, other))
        ]
        failures = set()
        for candidates in [waiting] if oracle.failing else [waiting, group]:
            with oracle.supposing(candidates):
                failures |= oracle.trial_failures()
                is_orphaned = any(has_orphans(oracle, candidate) for candidate in candidates)
        if self._is_blocked(group):  # Unless the waiting ones are the cure.
            return bool(failures or is_orphaned)
        for held in oracle.having("held") if not self._stalled_by(failures) else ():  # It may be tried too.
            with oracle.supposing([*waiting, *oracle_sets.group(oracle, held)]):
                failures |= oracle.trial_failures()
        stalled = self._stalled_by(failures)
        oracle.stalled |= stalled
        return bool(stalled)

    def _allow_for_stall(self, delivery):
        """A held delivery may have been tried again, and have changed an approved failure as well."""
        oracle = self.oracle
        if oracle.waivers:
            with oracle.supposing(oracle_sets.group(oracle, delivery)):
                failures = oracle.trial_failures()
            oracle.stalled |= {
                model for model in self._stalled_by(failures) if oracle.either("stalls", model)
            }

    def _stalled_by(self, failures):
        """The models whose approved failures these would change. That takes a fresh approval."""
        staged = self.oracle.staged(is_trial=True)
        approved = {
            unit.failure[:2] for table in staged.values() for unit in table.units.values() if unit.failure
        }
        return {failure.model for failure in failures if failure[:2] in approved}

    def _has_returned_to_a_clash(self, delivery):
        """Overwritten rows come back with a recall, and another sender may have their keys by now."""

        def clashes(member):
            feed = self.oracle.feeds[member.feed]
            return feed.contract.mode == "replace" and feed.has_taken_key(member, feed.having("published"))

        return any(map(clashes, oracle_sets.group(self.oracle, delivery)))
