"""Find, separate and measure defects in CT sinograms and projections."""

import lazy_loader

from sinospect.parallel.kernel_cache import provide_kernel_cache

__version__ = "0.3.0"

# __init__.pyi lists the API. Each name is imported on first use, so a command loads what it needs.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

provide_kernel_cache()
