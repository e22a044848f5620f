"""The one exception that stabkit raises for something the user can put right."""


class StabkitError(ValueError):
    """Bad input or a missing resource. The message is one line that names the cause and place."""
