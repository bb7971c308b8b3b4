"""`make bench`: our paths beside plainly written baselines, on simulated data."""
