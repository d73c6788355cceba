"""Simulated crowds, replays, comparisons and public data sets."""
