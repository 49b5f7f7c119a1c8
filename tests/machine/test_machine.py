"""Random sequences of steps, checked against the oracle after each. `python -m machine` runs more of them."""

from collections import Counter

import pytest
from machine.sequences import STEPS, run_sequence
from thoroughness import sampled

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("seed", range(sampled(18)))
def test_the_lake_agrees_with_the_oracle_after_every_step(seed):
    tally = Counter()
    run_sequence(seed, tally)
    assert tally["steps"] == STEPS
