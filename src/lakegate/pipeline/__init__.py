"""From files on offer to one commit: take in, gate, stage, judge, publish."""
