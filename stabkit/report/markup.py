"""The one name of `stabkit.markup` that a released notebook looks for here."""

from stabkit.markup import listed

__all__ = ["listed"]
