"""`rows_to_label`, which chooses the rows to label next."""

import math
from collections.abc import Hashable
from contextlib import suppress
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin, clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state, get_tags

from ..estimators import MCLTransformer, PretrainedClassifier
from ..estimators.mixup_classifier import ContrastiveMixupClassifier
from ..estimators.parameters import TrainingParameters
from ..estimators.predictor import Predictor
from ..estimators.pretrained_predictor import make_transformer
from ..estimators.transformer import frozen_encoder
from ..model.label_support import LabelSupport
from ..model.sample_test import N_ROWS_COMPARED, SampleProfile, row_counters, variables_of_rows
from ..model.targets.labels import (
    as_quantities,
    check_class_names,
    encode_classes,
    position_of_class,
    refuse_new_minus_one,
)
from ..pretrain.encoder import FittedEncoder
from ..pretrain.pretraining import pretrain
from ..support.parameters import COUNT, NONE, RULES, Rule, check_parameters
from ..support.types import FilePath, Seed, Vector
from ..support.warning import warn_the_caller
from ..tables.frames import Schema
from ..tables.labels import class_codes, refuse_unlabeled_marks
from ..tables.source import MemorySource, Source, open_source
from ..tables.table import read_table
from ..tables.unlabeled import PoolLike
from .aims import Search, close_calls, close_calls_of_model, costly_errors, cover, likely_members
from .candidates import CALLER, Candidates, draw_candidates, random_rows
from .design import Aim
from .models import AnyModel
from .positions import excluded_rows, known_labels

_SHARE_OF_COVER = 0.15  # of a batch, which is enough to find a class that has no label yet
_MAX_ROWS_AT_ONCE = 125  # a third of the close calls that are considered
_FEWEST_LABELS_TO_FIT = 10  # fewer show neither a trend nor which part of the table they miss
_ENOUGH_TO_SHOW_RARITY = 20  # if this many labels are all alike, any other class is rare
_MOST_CLASSES_PER_LABEL = 0.9  # a good first batch meets a new class with almost every row
# Choosing needs only a rough encoder, and may need a new one in each round.
_N_PRETRAINING_STEPS = 250
_MAX_PRETRAINING_ROWS = 20_000  # about as many as those steps can use
_MAX_PRETRAINING_CELLS = 2**23  # bounds the memory
# In Contrastive Mixup, these parameters are for the stage that uses labels.
_NOT_FOR_PRETRAINING = {"learning_rate", "max_steps", "max_time"}
_CLASS = Rule("one class", lambda value: pd.api.types.is_scalar(value) and not pd.isna(value))


def rows_to_label(
    estimator: Any,
    X: PoolLike | FilePath,
    y: Vector | None = None,
    *,
    n_rows: int,
    find: Hashable | None = None,
    exclude: ArrayLike | None = None,
    random_state: Seed = None,
) -> np.ndarray:
    """Choose the rows whose labels would teach `estimator` most, or those likeliest to be a class.

    Without labels, these are rows that cover X. With classes they are varied close calls, and with
    a quantity the rows that most cut its uncertainty; some of each batch go on covering X. A part
    of X that the labels miss gets its share of the batch first. Outliers and nearly blank rows come
    last. Chosen rows are hard, so never judge accuracy on them.

    Parameters
    ----------
    estimator : PretrainedClassifier, PretrainedRegressor or ContrastiveMixupClassifier
        It is not altered. A fitted one lends its encoder; for another, one is briefly pretrained.
        It may also be another library's fitted classifier with `predict_proba`. Its probabilities
        are then used as they are, so refit it after each round.
    X : DataFrame, array, UnlabeledRows, or the path of a Parquet file or folder
        The labelled and the unlabelled rows. Of a large table, a sample of 10,000 is considered.
    y : array of shape (n_samples,), or None
        The labels so far; a missing one marks an unlabelled row. It may also be a Series of the
        known labels alone, indexed by position. If X has an index of its own, in memory or in its
        files, that of y must then be named "position". Given no labels, a fitted classifier goes
        by its own probabilities.
    n_rows : int
        How many rows to choose. If X has fewer to offer, those are returned with a warning.
    find : a class, or None
        A rare class to collect. The batch then holds the rows most likely to be of it, outliers
        included, out of a sample of 40,000. If those are nearly certain, some give way to close
        calls, which teach more. One label of the class is enough. With none, and no fitted
        classifier that knows it, the batch explores rows unlike the labelled ones.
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
    settings = {"n_rows": n_rows, "find": find, "random_state": random_state}
    check_parameters(rows_to_label, settings, RULES | {"n_rows": COUNT, "find": _CLASS | NONE})
    if find is not None and isinstance(estimator, RegressorMixin):
        raise ValueError(
            f"find names a class, but {type(estimator).__name__} predicts a quantity. To find "
            "large values, pass a classifier, and labels that say whether each value is large."
        )
    other = None if isinstance(estimator, Predictor) else _other_classifier(estimator)
    estimator = PretrainedClassifier() if other else estimator  # it then only lends an encoder
    # No fold of `cv` is used, and a loaded model has only the names of the user's own teachers.
    unchecked = {"cv", "teachers"} if estimator._is_fitted else {"cv"}
    parameters = estimator.get_params(deep=False).items()
    check_parameters(estimator, {name: x for name, x in parameters if name not in unchecked})

    encoder = _fitted_encoder(estimator)
    names = encoder.schema.names if encoder and encoder.schema.is_named else None
    source = open_source(X, other.columns if other else names)
    labels, excluded = known_labels(y, source), excluded_rows(exclude, source)
    classes = pd.Index(other.classes if other else getattr(estimator, "classes_", [])).tolist()
    values = _read_labels(labels, estimator, classes)
    if find is not None:
        codes, labeled_classes = pd.factorize(labels)
        is_member = codes == position_of_class(find, labeled_classes.tolist(), "find")
        column = position_of_class(find, classes, "find")
    if len(labels) == len(source):
        raise ValueError(
            "Every row of X has a label. Mark an unlabelled row with None or NaN in y, and not "
            "with -1. A numpy array of strings turns NaN into text."
        )
    first_seed = int(check_random_state(random_state).randint(2**31))
    encoder = encoder or _pretrain_briefly(estimator, source, first_seed)
    seed = (first_seed + len(labels)) % 2**31  # so that each round looks at other rows
    candidates = draw_candidates(source, labels, excluded, encoder, n_rows, seed, find is not None)
    if len(candidates) < n_rows:
        warn_the_caller(
            f"n_rows is {n_rows}, but only {len(candidates)} rows were found that are "
            f"neither labelled{', excluded' * bool(len(excluded))} nor copies of another."
        )
    if len(candidates) < 2:
        return candidates.positions

    def probabilities() -> np.ndarray:
        if other:
            return other.probabilities_at(source, np.r_[candidates.positions, labels.index])
        return estimator._fitted.predict(candidates.rows).values

    # Teachers learn from the labels so far, which may be more than a fitted estimator has seen.
    teachers = getattr(estimator, "teachers", "auto")
    varies = len(np.unique(values)) > 1
    has_teachers = varies and not other
    aim: Aim | Search | None = None  # it stays None if the labels do not say where to look
    if find is not None:
        if is_member.any() and (has_teachers or column is None):
            aim = likely_members(candidates, is_member, teachers, seed)
        elif column is not None:
            aim = Search.of(candidates, probabilities()[:, column])
    elif not is_classifier(estimator):
        if varies and len(values) >= _FEWEST_LABELS_TO_FIT:
            aim = costly_errors(candidates, values, seed)
    elif has_teachers:
        aim = close_calls(candidates, values, teachers, seed)
    elif classes:
        aim = close_calls_of_model(candidates, probabilities())
    is_outside = np.zeros(len(candidates), bool)
    if not isinstance(aim, Search):  # a search keeps to one part of the table on purpose
        is_outside = _outside_label_support(candidates, len(source))
    return candidates.positions[_pick_batch(candidates, aim, is_outside, n_rows)]


def _other_classifier(estimator: Any) -> AnyModel:
    """Return another library's classifier, or refuse one that gives no probabilities."""
    with suppress(TypeError, NotFittedError):
        model = AnyModel(estimator)
        if model.classes is not None and model.has_probabilities:
            return model
    raise TypeError(
        "estimator must be a PretrainedClassifier, a PretrainedRegressor, a "
        "ContrastiveMixupClassifier, or another library's fitted classifier with predict_proba. "
        f"Got {estimator!r} instead. Until yours can be fitted, pass PretrainedClassifier()."
    )


def _read_labels(labels: pd.Series, estimator: Predictor, fitted: list[Hashable]) -> np.ndarray:
    """Return class numbers or floats. Unlike `fit`, this takes one class, or many rare ones.

    `fitted` are the classes of the user's model, if it has been fitted.
    """
    if not len(labels):
        return np.empty(0)
    if not is_classifier(estimator):
        return as_quantities(labels, "y", CALLER)
    if fitted:
        refuse_new_minus_one(labels, pd.Series(fitted), "y")
    elif labels.nunique() > 1:  # a first batch may well hold only the class -1
        refuse_unlabeled_marks(labels)
    classes, codes = class_codes(labels)
    is_fractional = classes.dtype.kind == "f" and not all(map(float.is_integer, classes))
    if is_fractional or len(classes) > max(_MOST_CLASSES_PER_LABEL * len(codes), 1):
        encode_classes(labels, CALLER)  # refuses a quantity in the words of `fit`
    else:
        check_class_names(classes, codes)
    return codes


def _fitted_encoder(estimator: Predictor) -> FittedEncoder | None:
    """Return the encoder of a fitted estimator, or of a frozen transformer among its parameters."""
    if estimator._is_fitted:
        return estimator._fitted.encoder
    given = getattr(estimator, "transformer", None) or getattr(estimator, "pretrained", None)
    return frozen_encoder(getattr(given, "pretrained", None) or given)


def _pretrain_briefly(estimator: Predictor, source: Source, seed: int) -> FittedEncoder:
    """Pretrain without labels, and always on the same rows, so that `memory` serves every round."""
    schema = Schema.of(source.rows if isinstance(source, MemorySource) else source.take(np.r_[0]))
    is_mixup = isinstance(estimator, ContrastiveMixupClassifier)
    transformer = estimator if is_mixup else make_transformer(estimator, len(schema.names))
    if get_tags(transformer).target_tags.required:  # only its first stage can do without labels
        shared = TrainingParameters().get_params().keys() - _NOT_FOR_PRETRAINING
        settings = {name: getattr(transformer, name) for name in shared}
        n_steps = transformer.pretraining_steps or 1
        transformer = clone(MCLTransformer(**settings, max_steps=n_steps))
    transformer.set_params(checkpoint=None, passthrough="auto")
    if transformer.max_steps == "auto":
        transformer.set_params(max_steps=_N_PRETRAINING_STEPS)
    if not isinstance(transformer.random_state, Integral):
        transformer.set_params(random_state=seed, memory=None)
    n_rows = min(_MAX_PRETRAINING_ROWS, _MAX_PRETRAINING_CELLS // len(schema.names))
    rows, apart = random_rows(source, schema, n_rows, seed=0), estimator._training_only_features
    if apart is not None:  # X need not have them
        apart = [each for each in apart if not isinstance(each, str) or each in schema.names]
    table = read_table(rows, None, None, CALLER, None if apart else schema, None, apart)
    return pretrain(table, transformer._pretraining_settings(table))[0]


def _outside_label_support(candidates: Candidates, n_rows_of_table: int) -> np.ndarray:
    """Return which candidates lie in a part of the table that has no labels, as a fit finds it."""
    labeled, pool = candidates.labeled, candidates.unlabeled
    front_end, compared = labeled.encoder.front_end, pool[:N_ROWS_COMPARED]
    nowhere = np.zeros(len(pool), bool)
    if len(labeled) < _FEWEST_LABELS_TO_FIT:
        return nowhere
    counters = row_counters([labeled.frame, pool.frame], n_rows_of_table)
    # Predictions are left out of the test, since chosen rows are close calls on purpose.
    profile = SampleProfile.fit(
        variables_of_rows(labeled, front_end),
        np.empty((len(labeled), 0)),
        np.ones(len(labeled)),
        exempt=counters,
    )
    verdict = profile.compare(variables_of_rows(compared, front_end), np.empty((len(compared), 0)))
    if verdict.is_fair:
        return nowhere
    columns = [name for name in front_end.layout.columns if name not in counters]
    support = LabelSupport(labeled.values, pool.values, front_end.layout, columns, verdict.columns)
    return nowhere if support.discriminator is None else support.novelty(pool.values)[:, 0] > 0


def _pick_batch(
    candidates: Candidates, aim: Aim | Search | None, is_outside: np.ndarray, n_rows: int
) -> np.ndarray:
    """Return the best `n_rows` positions among the candidates. Junk comes after all others."""
    covering, is_free = cover(candidates), ~candidates.is_junk
    known = np.arange(len(candidates), len(candidates.rows))  # the labelled rows, then the picks
    n_labeled, n_left = len(known), min(n_rows, int(is_free.sum()))
    is_outside = is_outside & is_free
    # A part of the table that the labels miss gets its share of a batch, since no model knows it.
    n_outside = min(round(is_outside.mean() * min(n_left, _MAX_ROWS_AT_ONCE)), is_outside.sum())
    if n_outside:
        picked = covering.balance(is_outside, known[:0], n_outside)
        known = np.r_[known, picked]
        is_free[picked] = False
        n_left -= n_outside
    while n_left:
        n_now = min(n_left, _MAX_ROWS_AT_ONCE)
        # Each way of picking fills the batch up to its share.
        if isinstance(aim, Search):
            shares = [(aim.pick, 1.0)]
        elif aim:  # without rows from everywhere, a confident and wrong model is never found out
            shares = [(aim.pick, 1 - _SHARE_OF_COVER), (covering.pick, 1.0)]
        elif n_labeled >= _ENOUGH_TO_SHOW_RARITY:  # a rare class often lies in unusual rows
            shares = [(covering.explore, 1 - _SHARE_OF_COVER), (covering.pick, 1.0)]
        else:
            shares = [(covering.pick, 0.5), (covering.balance, 1.0)]
        n_before = len(known)
        for pick, share_so_far in shares:
            if count := n_before + math.ceil(share_so_far * n_now) - len(known):
                picked = pick(is_free, known, count)
                known = np.r_[known, picked]
                is_free[picked] = False
        n_left -= n_now
    return np.r_[known[n_labeled:], np.flatnonzero(candidates.is_junk)][:n_rows]
