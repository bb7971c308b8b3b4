"""Splits, metrics, baselines and calibration."""
