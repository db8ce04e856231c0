"""A test and its population as a pytree, and what can be computed from them."""
