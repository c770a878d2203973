"""Turning probabilities into ordinary labels, with little noise."""

import numpy as np

_FEWEST_ROWS = 5  # of each class, so that an estimator can split them into five stratified folds
_MOST_MOVED = 0.1  # the share of the rows that may be given to rare classes for that


def draw_labels(probabilities: np.ndarray, n_draws: int, rng: np.random.Generator) -> np.ndarray:
    """Return positions of classes, of shape (n_draws, n_rows), drawn from each row's probabilities.

    This is systematic sampling, one class at a time. The number of draws that a row should give to
    a class is rounded up or down, and the remainder is carried to the row with the next higher
    chance. So both a row's draws and a class's total are close to their expected values.
    """
    n_rows, n_classes = probabilities.shape
    labels, draws = np.zeros((n_draws, n_rows), np.intp), np.arange(n_draws)[:, None]
    n_drawn, left = np.zeros(n_rows, int), probabilities.sum(axis=1, dtype=np.float64)
    for position in range(n_classes - 1):
        own = probabilities[:, position]
        chances = np.divide(own, left, out=np.ones(n_rows), where=own < left)
        # Ties are shuffled, or a pattern in the order of the rows would become one in the labels.
        order = np.lexsort((rng.random(n_rows), chances))
        totals = np.cumsum((chances * (n_draws - n_drawn))[order]) + rng.random()
        n_drawn[order] += np.diff(totals.astype(int), prepend=0)
        labels += draws >= n_drawn
        left -= own
    return rng.permuted(labels, axis=0)


def with_every_class(
    labels: np.ndarray, probabilities: np.ndarray, is_free: np.ndarray
) -> np.ndarray:
    """Return one label for each row, where a class that was hardly drawn takes its likeliest rows.

    Only rows that are `is_free` change, and only if their own class can spare them.
    """
    labels, (n_rows, n_classes) = labels.copy(), probabilities.shape
    fewest = np.clip(int(_MOST_MOVED * n_rows / n_classes), 1, _FEWEST_ROWS)
    counts = np.bincount(labels, minlength=n_classes)
    for rare in range(n_classes):
        while counts[rare] < fewest and (can_move := is_free & (counts[labels] > fewest)).any():
            row = np.where(can_move, probabilities[:, rare], -1).argmax()
            counts[labels[row]] -= 1
            counts[rare] += 1
            labels[row] = rare
    return labels
