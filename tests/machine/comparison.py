"""Comparing what the lake shows with the oracle: its tables, and whether `status` tells the truth."""

import copy
from collections import Counter

from machine import oracle_sets
from machine.definitions import Names
from machine.referee import Referee


def same(what, actual, expected):
    assert actual == expected, f"{what}\nlake:   {actual}\noracle: {expected}"


def between(what, least, actual, most):
    assert least <= actual <= most, f"{what}\nlake:   {actual}\noracle: at least {least}, at most {most}"


def tables_of(oracle):
    tables = {name: [row for row, _ in feed.table()] for name, feed in oracle.feeds.items()}
    tables |= {model: oracle.table(model).rows for model in oracle.inputs}
    return {name: Counter(map(tuple, rows)) for name, rows in tables.items()}


def follow(oracle, step, seen, on_record, approved=(), recalled=None):
    """Return the oracle after a step that runs the pipeline. Raises AssertionError if the lake disagrees.

    Where the docs allow either of two things, it tries both.
    """
    untried, first_error = [{}], None
    while untried:
        given = untried.pop()
        fork = copy.deepcopy(oracle)
        fork.answers = dict(given)
        try:
            _take_step(fork, step, seen, on_record, approved, recalled)
            compare(fork, seen)
            return fork
        except AssertionError as error:
            first_error = first_error or error
        asked = [question for question in fork.answers if question not in given]
        untried += [
            given | dict.fromkeys(asked[:index], False) | {asked[index]: True} for index in range(len(asked))
        ]
    raise first_error


def _take_step(oracle, step, seen, on_record, approved, recalled):
    rows, layers = tables_of(oracle), {name: _layers(feed) for name, feed in oracle.feeds.items()}
    oracle.unbuilt, oracle.stalled = set(), set()
    for name, feed in oracle.feeds.items():  # A month that has only deletions left may await anyone again.
        for month in feed.complete.keys() - {row.month for row, _ in feed.table()}:
            if feed.contract.waits_for_all and oracle.either("awaits again", name, month):
                del feed.complete[month]
    step(oracle)
    oracle_sets.assemble(oracle)
    same("deliveries", len(seen.states), len(oracle.deliveries))
    referee = Referee(oracle, on_record, approved)
    for delivery, state in zip(oracle.deliveries, seen.states, strict=True):
        delivery.state = state
    for name, feed in oracle.feeds.items():
        feed.revision += feed.contract.is_folded and (recalled == "delivery" or _layers(feed) != layers[name])
    now = tables_of(oracle)
    moved = {name for name in oracle.feeds if now[name] != rows[name]}
    staged = oracle.staged()
    oracle.freeze(staged, moved)
    referee.prove()
    oracle.publish(staged, moved if recalled else set())
    for delivery in oracle.deliveries:
        delivery.is_judged |= delivery not in referee.incomplete
        delivery.was_published = delivery.state == "published"
    for feed in oracle.feeds.values():
        feed.note_complete_months()


def _layers(feed):
    """All that a fold is made from."""
    return feed.having("published"), feed.awaited()


def compare(oracle, seen):
    same("states", seen.states, [delivery.state for delivery in oracle.deliveries])
    for name, expected in tables_of(oracle).items():
        same(name, seen.tables[name], expected)
    _compare_counts(oracle, seen)
    status = seen.status
    for state, named in [("held", status.held), ("waiting", status.waiting)]:
        ids = {report.id for report in seen.deliveries if report.state == state}
        same(f"status: {state}", {report.id for report in named}, ids)
    # Once one build is refused, the models that wait with it are not tried.
    between("status: refused", set(), seen.refused, oracle.failing | oracle.stalled)
    same("status: anything refused", bool(seen.refused), bool(oracle.failing or oracle.stalled))
    _compare_frozen(oracle, seen)
    has_holes = _compare_holes(oracle, seen)
    has_dirt = _compare_dirt(oracle, seen)
    is_open = any([oracle.having("held", "waiting"), oracle.failing, has_holes, has_dirt, status.behind])
    same("status: needs a decision", status.needs_decision, is_open or status.has_unfinished_erasure)


def _compare_counts(oracle, seen):
    for report, delivery in zip(seen.deliveries, oracle.deliveries, strict=True):
        if delivery.state == "published" or report.rows_received:  # Some are set aside unread.
            counts = (report.rows_accepted + report.rows_quarantined, report.rows_received)
            same(f"records of {delivery}", counts, (len(delivery.rows),) * 2)
        if delivery.state == "published":
            accepted = oracle.feeds[delivery.feed].contract.accepted(delivery.rows)
            same(f"accepted of {delivery}", report.rows_accepted, len(accepted))


def _compare_frozen(oracle, seen):
    """While a build is refused, each model whose rows are not what its inputs now give is named."""
    fresh = oracle.staged() if seen.refused else {}
    stale = {model for model, table in fresh.items() if Counter(map(tuple, table.rows)) != seen.tables[model]}
    most = seen.tables.keys() - seen.refused if seen.refused else set()
    between("status: frozen", stale - seen.refused, seen.frozen, most)


def _compare_holes(oracle, seen):
    """Returns whether any of them calls for a decision."""
    named = {name: {} for name in seen.tables}
    for hole in seen.status.holes:
        senders = tuple(map(Names.in_oracle, hole.senders))
        named[Names.in_oracle(hole.table)][hole.partition or None] = (hole.cause, senders)
    for name, feed in oracle.feeds.items():
        expected = {month: (hole.cause, hole.senders) for month, hole in feed.holes().items()}
        same(f"status: holes of {name}", named[name], expected)
    for model in oracle.inputs:
        table = oracle.table(model)
        least = table.holes | table.withdrawn
        if model in oracle.frozen:  # Its holes are as old as it is.
            assert least <= named[model].keys(), f"status: {model} lacks {least}, and names {named[model]}"
        else:  # Where `sales` has no rows, a model may name the hole too.
            most = least | named["sales"].keys() | _emptied(oracle, model)
            between(f"status: holes of {model}", least, set(named[model]), most)
    return any(named[model] for model in oracle.inputs) or any(
        feed.awaited() for feed in oracle.feeds.values()
    )


def _emptied(oracle, model):
    """The withdrawn partitions whose inputs an erasure has emptied. Their empty units may stay withdrawn."""
    withdrawn = {one.partition for one in oracle.withdrawals if one.model == model}
    return withdrawn - oracle.table(model).units.keys() if oracle.erased else set()


def _compare_dirt(oracle, seen):
    """Returns whether anything is dirty."""
    status, tables = seen.status, {model: oracle.table(model) for model in oracle.inputs}
    units = [((model, name), unit) for model, table in tables.items() for name, unit in table.units.items()]
    dirty = {(Names.in_oracle(unit.dataset), unit.partition) for unit in status.dirty}
    with_rows = {place for place, _ in units}
    least = {place for place, unit in units if unit.is_dirty}
    between(
        "status: dirty units", least, dirty & with_rows, {place for place, unit in units if unit.may_be_dirty}
    )
    named = {model for model, _ in dirty} | set(map(Names.in_oracle, status.dirty_tables))
    stale = {model for model, table in tables.items() if table.is_stale}
    between(
        "status: dirty tables", stale, named, {model for model, table in tables.items() if table.may_be_stale}
    )
    withdrawn = {model for model, table in tables.items() if table.withdrawn}
    least = named | withdrawn | oracle.downstream(*withdrawn)
    # A withdrawn partition that also waits for a hole may be put down to either.
    waiting = {one.model for one in oracle.withdrawals if one.partition in tables[one.model].holes}
    emptied = {model for model in tables if _emptied(oracle, model)}
    between(
        "the query's warnings", least, seen.warned, least | waiting | emptied | oracle.downstream(*emptied)
    )
    return bool(named)
