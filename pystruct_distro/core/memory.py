"""Refusing a job that cannot fit in memory, before the system kills the process for it."""

from pathlib import Path

# Where Linux's control groups, versions 2 and 1, state a container's limit. psutil does not look.
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
# For a job of up to this many bytes the limit is not looked up, which would slow small calls.
_ALWAYS_FITS = 1 << 26


def require_memory(n_bytes: float, what: str, advice: str = "") -> None:
    """Raise a ValueError if `what`, a singular subject such as ``"training"``, cannot fit."""
    if exceeds_memory(n_bytes):
        sizes = f"about {gigabytes(n_bytes)} of memory, but there is {gigabytes(memory_limit())}"
        cause = f"{what} needs {sizes}"
        raise ValueError(f"{cause}. {advice}" if advice else cause)


def exceeds_memory(n_bytes: float) -> bool:
    """Tell whether a job needs more memory than there is."""
    return n_bytes > _ALWAYS_FITS and n_bytes > memory_limit()


def memory_limit() -> int:
    """Return the bytes of memory that the machine has, or its container if that has fewer."""
    import psutil

    stated = [path.read_text().strip() for path in map(Path, _CONTAINER_LIMITS) if path.exists()]
    return min([psutil.virtual_memory().total, *(int(text) for text in stated if text != "max")])


def gigabytes(n_bytes: float) -> str:
    """Format a size for a message."""
    return f"{n_bytes / 1e9:,.1f} GB"
