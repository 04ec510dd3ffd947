"""Experiments on the four classical methods."""
