"""Whole datasets: find the items, spread them over cores or a cluster, and go on where a run stopped."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
