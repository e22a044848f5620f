"""What is predicted: classes, a measured value, or the time to an event.

A sample's outcome is always a whole number, its *code*, so splits, shuffles and the cache are the
same for every kind. An `Outcome` says what the codes mean, and owns all that differs by kind.
"""

from stabkit.outcome.base import Outcome, Tested
from stabkit.outcome.classes import Classes
from stabkit.outcome.numeric import Numeric
from stabkit.outcome.survival import Survival

__all__ = ["KINDS", "Classes", "Numeric", "Outcome", "Survival", "Tested"]

KINDS: dict[str, type[Outcome]] = {kind.kind: kind for kind in (Classes, Numeric, Survival)}
