"""Simulated plants, for the demo, the tests and the benchmarks."""
