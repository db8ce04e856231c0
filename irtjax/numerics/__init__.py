"""Numerical tools that know nothing of items or persons."""
