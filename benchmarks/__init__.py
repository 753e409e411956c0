"""Timings of deck through each of its interfaces. Run `python -m benchmarks --help`."""
