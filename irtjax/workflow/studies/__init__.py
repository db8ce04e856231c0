"""Work that refits: comparisons, recovery studies and profiles."""
