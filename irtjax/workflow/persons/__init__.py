"""Scores, ranks, plausible values and simulated responses."""
