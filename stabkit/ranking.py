"""The features with the highest scores. It is compiled, as a verdict makes thousands of lists."""

import numpy as np

from stabkit.forest.compiled import entry, routine, step


def ranking(scores: np.ndarray, tie_breaks: np.ndarray, count: int | None = None) -> np.ndarray:
    """The columns of the last axis by falling score, or the first `count` of them.

    Among equal scores the lowest of `tie_breaks` comes first. They should be random, as the order
    of the columns would look stable.
    """
    n_features = scores.shape[-1]
    count = n_features if count is None else min(count, n_features)
    found = np.empty((*scores.shape[:-1], count), np.int64)
    if found.size:
        rows = np.ascontiguousarray(scores, float).reshape(-1, n_features)
        _rank(rows, np.ascontiguousarray(tie_breaks, float), found.reshape(-1, count))
    return found


@entry
def _rank(rows: np.ndarray, tie_breaks: np.ndarray, found: np.ndarray) -> None:
    """The best columns so far form a heap with the worst on top, which most columns do not beat."""
    count = found.shape[1]
    for row in range(len(rows)):
        scores = rows[row]
        heap = found[row]
        for place in range(count - 1, -1, -1):
            _sink(heap, count, place, place, scores, tie_breaks)
        bar = scores[heap[0]]
        for column in range(count, len(scores)):
            if scores[column] >= bar and _is_worse(heap[0], column, scores, tie_breaks):
                _sink(heap, count, 0, column, scores, tie_breaks)
                bar = scores[heap[0]]
        for size in range(count - 1, 0, -1):
            last = heap[size]
            heap[size] = heap[0]
            _sink(heap, size, 0, last, scores, tie_breaks)


@routine
def _sink(
    heap: np.ndarray, size: int, place: int, column: int, scores: np.ndarray, tie_breaks: np.ndarray
) -> None:
    """Put `column` at `place`, or as far below it as there are worse ones."""
    while 2 * place + 1 < size:
        child = 2 * place + 1
        if child + 1 < size:  # a sum and not a branch, which the processor could not foresee
            child += _is_worse(heap[child + 1], heap[child], scores, tie_breaks)
        if not _is_worse(heap[child], column, scores, tie_breaks):
            break
        heap[place] = heap[child]
        place = child
    heap[place] = column


@step
def _is_worse(column: int, other: int, scores: np.ndarray, tie_breaks: np.ndarray) -> bool:
    if scores[column] == scores[other]:
        return bool(tie_breaks[column] > tie_breaks[other])
    return bool(scores[column] < scores[other])
