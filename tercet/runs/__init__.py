"""Runs, sweeps and searches: training them, and the folders that they live in."""
