"""Errors, limits and small tools, which know nothing of the rest of the package."""
