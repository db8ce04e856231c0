"""Running a fit, and turning its solution into a `Fit` with its statuses and notes."""
