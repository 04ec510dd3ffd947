"""Porosity from a histogram."""
