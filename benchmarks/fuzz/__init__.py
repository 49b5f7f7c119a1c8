"""Seeded files, sound and damaged, for the parsers that Lakegate has of its own."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "tests"))
