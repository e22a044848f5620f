"""The experiment: a data set with its checked design, `run`, and the references for its curves."""

from stabkit.protocol.baselines import SHUFFLES, references
from stabkit.protocol.checked import Protocol
from stabkit.protocol.runner import run

__all__ = ["SHUFFLES", "Protocol", "references", "run"]
