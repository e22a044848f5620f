"""Forward selection for a ridge regression, by a Cholesky factor that grows a row at a time."""

import numpy as np

from stabkit.forest.compiled import entry, routine


def forward(
    X: np.ndarray,
    targets: np.ndarray,
    test: np.ndarray,
    penalties: np.ndarray,
    steps: int,
    stepwise: bool,
) -> tuple[np.ndarray, np.ndarray]:
    """Add centred columns to a ridge regression one at a time, under each of the penalties.

    Each step takes the new column out of the others. If `stepwise`, that column is the one that
    lowers the penalised error most.

    Returns:
        The (penalties, steps) columns, and the (penalties, steps, test rows, scores) amounts that
        each adds to the predictions for `test`.
    """
    width = X.shape[1]
    products = np.empty((width, width + len(test)))
    np.divide(X.T @ X, len(X), out=products[:, :width])
    products[:, width:] = test.T
    covariances = targets.T @ X / len(X)
    factor = np.empty((steps, products.shape[1]))
    slopes = np.empty((steps, targets.shape[1]))
    order = np.tile(np.arange(steps), (len(penalties), 1))
    parts = np.empty((len(penalties), steps, len(test), targets.shape[1]))
    for place, penalty in enumerate(penalties):
        variances = products.diagonal() + penalty
        _add_all(products, covariances.copy(), variances, stepwise, order[place], factor, slopes)
        parts[place] = factor[:, width:, None] * slopes[:, None]
    return order, parts


@entry
def _add_all(
    products: np.ndarray,  # (columns, columns and test rows)
    covariances: np.ndarray,  # (scores, columns) with what is still unfitted
    variances: np.ndarray,  # (columns) that are still a column's own; infinite once it is in
    stepwise: bool,
    order: np.ndarray,
    factor: np.ndarray,
    slopes: np.ndarray,
) -> None:
    for step in range(len(order)):
        if stepwise:
            order[step] = _most_helpful(covariances, variances)
        new = order[step]
        root = np.sqrt(variances[new])
        row = factor[step]
        for column in range(len(row)):
            row[column] = products[new, column]
        for earlier in range(step):
            _subtract(row, factor[earlier], factor[earlier, new])
        for column in range(len(row)):
            row[column] /= root
        for score in range(len(covariances)):
            slopes[step, score] = covariances[score, new] / root
            _subtract(covariances[score], row, slopes[step, score])
        for column in range(len(variances)):
            variances[column] -= row[column] * row[column]
        variances[new] = np.inf


@routine
def _most_helpful(covariances: np.ndarray, variances: np.ndarray) -> np.int64:
    best = 0
    most = np.float32(-1)
    for column in range(len(variances)):
        explained = 0.0
        for score in range(len(covariances)):
            explained += covariances[score, column] * covariances[score, column]
        # Rounded, so that the first of equal columns wins on every processor.
        gain = np.float32(explained / variances[column])
        if gain > most and variances[column] < np.inf:
            best = column
            most = gain
    return np.int64(best)


@routine
def _subtract(values: np.ndarray, others: np.ndarray, times: float) -> None:
    for column in range(len(values)):
        values[column] -= times * others[column]
