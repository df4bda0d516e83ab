"""What a run's metrics show to be wrong. Each module keeps its evidence as plain data."""

MIN_STEPS = 20
"""Fewer show nothing."""
