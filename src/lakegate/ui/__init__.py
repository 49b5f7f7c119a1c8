"""The review page and the producer's report. They show what the lake returns, and hold no rules."""
