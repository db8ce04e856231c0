"""Posterior draws and predictive checks, by name."""
