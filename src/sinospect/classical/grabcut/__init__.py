"""Cutting an object out of an image: MIST and GrabCut."""
