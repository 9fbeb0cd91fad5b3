"""Runs of benchmarks and evaluations, and datasets."""
