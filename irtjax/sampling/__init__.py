"""Markov chains on the marginal posterior of the item parameters."""
