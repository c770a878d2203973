"""Which rows to label next."""

import math

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import is_classifier
from sklearn.utils import check_random_state

from ..estimators.predictor import Predictor
from ..model.label_support import LabelSupport
from ..model.targets.labels import as_quantities, encode_classes, warn_of_typos
from ..support.parameters import COUNT, RULES, check_parameters
from ..support.types import FilePath, Seed, Vector
from ..support.warning import warn_the_caller
from ..tables.labels import class_codes
from ..tables.layout import Layout
from ..tables.unlabeled import PoolLike
from .aims import close_calls, costly_errors, cover, own_doubts
from .candidates import Candidates
from .design import Aim
from .encoder import brief_pretraining, fitted_encoder
from .sources import OWNER, excluded_rows, known_labels, open_source

_SHARE_OF_COVER = 0.15  # enough to find a class that has no label yet
_MAX_ROWS_AT_ONCE = 125  # a third of the close calls that are considered
_FEWEST_TO_FIT = 10  # labels
_ENOUGH_TO_SHOW_RARITY = 20  # labels that are all alike
_MOST_CLASSES_PER_LABEL = 0.9  # a good first batch meets a new class with almost every row


def rows_to_label(
    estimator: Predictor,
    X: PoolLike | FilePath,
    y: Vector | None = None,
    *,
    n_rows: int,
    exclude: ArrayLike | None = None,
    random_state: Seed = None,
) -> np.ndarray:
    """Choose the rows whose labels would teach `estimator` most.

    Without labels, these are rows that cover X. With classes they are varied close calls, and with
    a quantity the rows that most cut its uncertainty; some of each batch go on covering X. A part
    of X that the labels miss gets its share of the batch first. Outliers and nearly blank rows come
    last. Chosen rows are hard, so never judge accuracy on them.

    Parameters
    ----------
    estimator : PretrainedClassifier, PretrainedRegressor or ContrastiveMixupClassifier
        It is not altered. A fitted one lends its encoder; for another, one is briefly pretrained.
    X : DataFrame, array, UnlabeledRows, or the path of a Parquet file or folder
        The labelled and the unlabelled rows. Of a large table, a sample of 10,000 is considered.
    y : array of shape (n_samples,), or None
        The labels so far; a missing one marks an unlabelled row. Unless X has an index of its
        own, it may be a Series of the known labels alone, indexed by position. Given none, a
        fitted classifier goes by its own probabilities.
    n_rows : int
        How many rows to choose. If X has fewer to offer, those are returned with a warning.
    exclude : array of int or of bool, or None
        Positions in X, or a mask, of rows that are never picked: those that could not be labelled,
        or that are kept for a random sample. A label that one has in y still counts.
    random_state : int, RandomState or None
        Seed of the sample and of the models.

    Returns
    -------
    ndarray of int, of shape (n_rows,)
        Positions in X, the most useful first, for `X.iloc` or `take_rows`. None of them is
        excluded, labelled, or a copy of a labelled row or of another.

    See Also
    --------
    take_rows : Fetches rows by position, also from Parquet.
    labels_to_review : Finds the labels that are most likely to be wrong.
    PretrainedClassifier : Predicts classes, without tuning.

    Notes
    -----
    The candidates are other random rows in each round, and at least twice `n_rows`. After 20 or
    more labels that are all alike, the batch holds the rows least like those, since a rare class is
    often unusual. Labels that contradict each other count as noise. A column that the front end
    leaves out, such as an identifier, does not make a copy another row.

    An unfitted estimator pretrains briefly in each call, or once if it has `memory` and a
    `random_state`.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from tabular_pretrain import PretrainedClassifier
    >>> X, y = make_blobs([200, 80, 20], centers=[[0, 0], [9, 9], [0, 9]], random_state=0)
    >>> first = rows_to_label(PretrainedClassifier(), X, n_rows=20, random_state=0)
    >>> np.unique(y[first])
    array([0, 1, 2])
    """
    if not isinstance(estimator, Predictor):
        raise TypeError(
            "estimator must be a PretrainedClassifier, a PretrainedRegressor or a "
            f"ContrastiveMixupClassifier. Got {estimator!r} instead."
        )
    settings = {"n_rows": n_rows, "random_state": random_state}
    check_parameters(rows_to_label, settings, RULES | {"n_rows": COUNT})
    check_parameters(estimator, estimator.get_params(deep=False) | {"cv": None})
    encoder = fitted_encoder(estimator)
    source = open_source(X, encoder.schema if encoder else None)
    labels, excluded = known_labels(y, source), excluded_rows(exclude, source)
    if len(labels) == len(source):
        raise ValueError(
            "Every row of X has a label. Mark an unlabelled row with None or NaN in y; -1 is a "
            "class, and a numpy array of strings turns NaN into text."
        )
    values = _as_target(labels, is_classifier(estimator))
    first_seed = int(check_random_state(random_state).randint(2**31))
    encoder = encoder or brief_pretraining(estimator, source, first_seed)
    seed = (first_seed + len(labels)) % 2**31  # so that each round looks at other rows
    candidates = Candidates.draw(source, labels.index.to_numpy(), encoder, n_rows, seed, excluded)
    if len(candidates) < n_rows:
        warn_the_caller(
            f"n_rows is {n_rows}, but only {len(candidates)} rows were found that are "
            f"neither labelled{', excluded' * bool(len(excluded))} nor copies of another."
        )
    if len(candidates) < 2:
        return candidates.positions
    aim = _aim(estimator, candidates, values, seed)
    is_beyond = _beyond_the_labels(estimator, candidates, encoder.layout)
    return candidates.positions[_batch(candidates, aim, is_beyond, n_rows)]


def _as_target(labels: pd.Series, has_classes: bool) -> np.ndarray:
    """Class numbers or floats. Unlike `fit`, this takes one class, or many with few rows each."""
    if not len(labels):
        return np.empty(0)
    if not has_classes:
        return as_quantities(labels, "y", OWNER)
    classes, codes = class_codes(labels)
    is_fractional = classes.dtype.kind == "f" and not all(map(float.is_integer, classes))
    if is_fractional or len(classes) > max(_MOST_CLASSES_PER_LABEL * len(codes), 1):
        encode_classes(labels, OWNER)  # refuses a quantity in the words of `fit`
    else:
        warn_of_typos(classes, codes)
    return codes


def _aim(estimator: Predictor, candidates: Candidates, values: np.ndarray, seed: int) -> Aim | None:
    """None if the labels say nothing yet about where more are needed."""
    varies = len(np.unique(values)) > 1
    if not is_classifier(estimator):
        is_enough = varies and len(values) >= _FEWEST_TO_FIT
        return costly_errors(candidates, values, seed) if is_enough else None
    if varies:
        return close_calls(candidates, values, getattr(estimator, "teachers", "auto"), seed)
    if hasattr(estimator, "classes_"):
        return own_doubts(candidates, estimator._fitted.predict(candidates.rows).values)
    return None


def _beyond_the_labels(estimator: Predictor, candidates: Candidates, layout: Layout) -> np.ndarray:
    """Which candidates a fit would warn of. Before one, every column is taken to matter."""
    labeled, free = candidates.labeled.values, candidates.unlabeled.values
    if len(labeled) >= _FEWEST_TO_FIT:
        fitted = estimator._fitted.support if estimator._is_fitted else None
        columns = fitted.columns if fitted else layout.columns
        reach = LabelSupport(labeled, free, layout, list(columns), list(columns))
        if reach.discriminator is not None:
            return reach.novelty(free)[:, 0] > 0
    return np.zeros(len(free), bool)


def _batch(
    candidates: Candidates, aim: Aim | None, is_beyond: np.ndarray, n_rows: int
) -> np.ndarray:
    """Positions among the candidates. Junk is taken only once nothing else is left."""
    covering, is_free = cover(candidates), ~candidates.is_junk
    known = np.arange(len(candidates), len(candidates.rows))
    n_labeled, n_left = len(known), min(n_rows, int(is_free.sum()))
    is_beyond = is_beyond & is_free
    # A part of the table that the labels miss gets its share of a batch, since no model knows it.
    if n_beyond := min(round(is_beyond.mean() * min(n_left, _MAX_ROWS_AT_ONCE)), is_beyond.sum()):
        known = np.r_[known, picked := covering.balance(is_beyond, known[:0], n_beyond)]
        is_free[picked], n_left = False, n_left - n_beyond
    while n_left:
        n_now = min(n_left, _MAX_ROWS_AT_ONCE)
        if aim:  # without rows from everywhere, a model that is sure and wrong is never found out
            shares = [(aim.pick, 1 - _SHARE_OF_COVER), (covering.pick, 1.0)]
        elif n_labeled >= _ENOUGH_TO_SHOW_RARITY:  # all alike, and what is rare is often unusual
            shares = [(covering.explore, 1 - _SHARE_OF_COVER), (covering.pick, 1.0)]
        else:
            shares = [(covering.pick, 0.5), (covering.balance, 1.0)]
        n_before = len(known)
        for pick, share_so_far in shares:
            if count := n_before + math.ceil(share_so_far * n_now) - len(known):
                known = np.r_[known, picked := pick(is_free, known, count)]
                is_free[picked] = False
        n_left -= n_now
    return np.r_[known[n_labeled:], np.flatnonzero(candidates.is_junk)][:n_rows]
