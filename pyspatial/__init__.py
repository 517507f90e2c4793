"""Make camera data, bring it into one form, and prove that poses, depth, video and IMU agree.

The public names are listed in `__init__.pyi`. Each loads on first use, so a script pays only for what it calls.
"""

import lazy_loader

from pyspatial import forks  # noqa: F401 (it must see every fork)

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
