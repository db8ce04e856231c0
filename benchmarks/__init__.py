"""Timings beside other programs, each checked against the exact maximum."""
