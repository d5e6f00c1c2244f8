"""Measures `learn` and `distill`. Run it as `python -m benchmarks.learning`."""
