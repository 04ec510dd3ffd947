"""Readers, writers and result folders. Three functions open a scan, a volume and an image."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
