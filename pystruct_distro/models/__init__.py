"""pystruct's interface, one structure a file."""

from .._pystruct_check import require_pystruct

require_pystruct()
