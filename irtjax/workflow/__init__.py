"""Fitting, scoring and banks in terms of names and tables."""
