"""The command line."""

from stabkit.cli.dispatch import console, main

__all__ = ["console", "main"]
