"""Measuring and correcting a detector's distortion."""
