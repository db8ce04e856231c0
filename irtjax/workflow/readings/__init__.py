"""What follows from a bank alone: thresholds, curves, links, predictions and explanations."""
