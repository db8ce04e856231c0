"""Marginal maximum likelihood and Bayes modal estimation."""
