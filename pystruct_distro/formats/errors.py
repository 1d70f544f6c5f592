"""What the readers raise and warn."""

import warnings


class DataError(ValueError):
    """Input that cannot be read or written back. The message is one line."""


class DataWarning(UserWarning):
    """Input that was read under an assumption that the user should hear of."""


def error_at(name: str, line: int | None, cause: str) -> DataError:
    """Make the error ``name, line N: cause``; `line` is None for a fault of the whole file."""
    place = name if line is None else f"{name}, line {line}"
    return DataError(_printable(f"{place}: {cause}"))


def warn_about(name: str, assumption: str) -> None:
    """Issue a one-line `DataWarning`."""
    warnings.warn(_printable(f"{name}: {assumption}"), DataWarning, stacklevel=2)


def quote(text: str, most: int = 40) -> str:
    """Show the start of some input in a message."""
    return repr(text if len(text) <= most else text[:most] + "...")


def _printable(message: str) -> str:
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in message)
