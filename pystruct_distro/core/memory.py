"""How much memory this process may use."""

import contextlib
import math
import os
from pathlib import Path

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def memory_limit() -> float:
    """Return the least of the machine's, container's and process's limits in bytes, or inf."""
    limits = [math.inf]
    with contextlib.suppress(AttributeError, ValueError, OSError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for path in _CONTAINER_LIMITS:
        with contextlib.suppress(ValueError, OSError):
            limits.append(int(Path(path).read_text()))
    with contextlib.suppress(ImportError):
        import resource

        limits.append(resource.getrlimit(resource.RLIMIT_AS)[0])
    return min(limit for limit in limits if limit > 0)


def gigabytes(n_bytes: float) -> str:
    """Format a size for a message."""
    return f"{n_bytes / 1e9:,.1f} GB"


def exceeds_memory(n_bytes: float, share: float = 0.5) -> bool:
    """Tell whether a job needs more than a share of the memory; a small one is not looked up."""
    return n_bytes > 1 << 26 and n_bytes > share * memory_limit()
