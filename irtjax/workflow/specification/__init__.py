"""From `fit`'s arguments to the problem that is solved: families, constraints and populations."""
