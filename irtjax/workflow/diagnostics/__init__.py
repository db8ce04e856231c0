"""Judging items, persons and a model on responses: classical statistics, fit and DIF."""
