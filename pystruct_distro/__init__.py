"""Distributed label representations (DISTRO) for pystruct."""

import lazy_loader

__version__ = "0.3.0"

# __init__.pyi lists the public names. Each is imported on first use, since tagging from a file
# needs few of the modules.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
