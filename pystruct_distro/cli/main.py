"""The entry point. It imports nothing before it can catch a Ctrl-C."""


def main(argv: list[str] | None = None) -> int:
    """Run the command in `argv`, by default the process's arguments, and return its exit status."""
    try:
        from .commands import run

        return run(argv)
    except KeyboardInterrupt:
        return 130
