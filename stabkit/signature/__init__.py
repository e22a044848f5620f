"""A locked signature: a linear model on a few features, its file, and its test on new samples.

`ridge` fits the model, and a `Link` for each kind of outcome turns its scores into predictions.
`advice` chooses the features. Nothing here needs the forest.
"""

from stabkit.signature.locked import Signature
from stabkit.signature.validation import Validation

__all__ = ["Signature", "Validation"]
