"""Random sequences of deliveries, decisions and edits, checked against the oracle after every step.

LAKEGATE_SEQUENCES sets how many, and LAKEGATE_SEED which. A failure prints its steps as calls on a Trial.
"""

import os

import pytest
from machine.sequences import run_sequences
from thoroughness import sampled

pytestmark = pytest.mark.slow

SEQUENCES = int(os.environ.get("LAKEGATE_SEQUENCES", sampled(25)))
SEED = int(os.environ.get("LAKEGATE_SEED", "0"))


def test_the_lake_agrees_with_the_oracle_after_every_step():
    assert run_sequences(SEQUENCES, SEED)["sequences"] >= SEQUENCES
