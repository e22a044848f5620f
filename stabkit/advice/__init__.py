"""The verdict on one data set: is there a signal, which features, and how many trees."""

from stabkit.advice.adviser import advise
from stabkit.advice.result import Advice

__all__ = ["Advice", "advise"]
