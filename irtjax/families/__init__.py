"""Response models: the contract in `base`, and one file for each family."""
