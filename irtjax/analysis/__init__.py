"""Evidence about a fitted model, in arrays."""
