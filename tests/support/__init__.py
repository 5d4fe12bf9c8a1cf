"""Servers and people that tests, and the benchmark, set up for themselves."""
