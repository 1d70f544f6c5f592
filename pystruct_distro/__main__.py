"""``python -m pystruct_distro`` is the command ``pystruct-distro``."""

import sys

from .cli.main import main

if __name__ == "__main__":
    sys.exit(main())
