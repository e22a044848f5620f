import numpy as np
import pytest

from stabkit.catalog.synthetic import planted
from stabkit.challenge import Bench


@pytest.fixture(scope="session")
def small():
    """Synthetic data that SEL cuts to 12 features and RED to 4, with 48 training rows."""
    return planted(samples=72, features=24, true=3, shift=2.0, block=1)


@pytest.fixture
def bench(small):
    return Bench(small, effort="quick")


@pytest.fixture(scope="session")
def crossed():
    """Training and test rows whose class is the sign of x0 * x1, which no t-test can see."""
    X = np.random.default_rng(0).standard_normal((480, 6))
    y = X[:, 0] * X[:, 1] > 0
    return X[:240], y[:240], X[240:], y[240:]
