"""`compare_pretraining`, which tells whether pretraining helps on a table."""

import warnings
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd
from sklearn import config_context
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, check_random_state, get_tags
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import has_fit_parameter
from tqdm.auto import tqdm

from ..estimators import (
    ContrastiveMixupTransformer,
    LabelsUnlikePoolWarning,
    PretrainedClassifier,
    PretrainedRegressor,
)
from ..estimators.pretrained_predictor import PretrainedPredictor, make_transformer
from ..learn.folds import Split, given_splits, random_splits
from ..learn.labels import GivenLabels, Labels, read_labeled_table
from ..model.targets.labels import class_positions
from ..model.targets.target import Target
from ..support.parameters import HELD_OUT_RULES, check_parameters
from ..support.types import Seed, Splitter, TableLike, Vector
from ..support.warning import warn_the_caller
from ..tables.labels import class_codes
from ..tables.table import Table, is_used_alone
from ..tables.training_only import TrainingOnlyRows
from ..tables.unlabeled import PoolLike
from .baselines import make_baselines
from .comparison_result import WITH_POOL, WITHOUT_POOL, PretrainingComparison
from .scoring import LOG_LOSS, implies_regression, named_scorer

_N_FOLDS = 5  # as in scikit-learn
_N_REPEATS = 2  # which gives ten paired scores, for twenty fits of our model
_OWNER = "compare_pretraining"
_LEAST_RANGE = 1e-30  # boosting keeps its gradients in float32


class _Case(NamedTuple):
    """One model on one split. The first three fields place its score in the result."""

    n_labels: int
    fold: int
    name: str
    model: BaseEstimator
    train: np.ndarray
    test: np.ndarray


def compare_pretraining(
    X: TableLike,
    y: Vector,
    X_unlabeled: PoolLike | None = None,
    *,
    estimator: BaseEstimator | None = None,
    others: Mapping[str, Any] | None = None,
    cv: Splitter = "auto",
    groups: Vector | None = None,
    scoring: Any = None,
    n_labels: Sequence[int] | None = None,
    n_jobs: int | None = None,
    random_state: Seed = 0,
    verbose: int = 1,
) -> PretrainingComparison:
    """Score our model with and without the pool, beside simpler models, on the same folds.

    The simpler ones are a constant guess, a tuned linear model, and scikit-learn's gradient
    boosting set up for the number of rows. At the defaults ours is fitted 20 times.

    Parameters
    ----------
    X : DataFrame or array of shape (n_samples, n_features)
    y : array of shape (n_samples,)
        A row whose label is missing joins the pool.
    X_unlabeled : DataFrame, array, UnlabeledRows or None
        The pool, with the columns of X.
    estimator : PretrainedClassifier, PretrainedRegressor or None
        Our model. With None, y is a quantity if it has fractions, if `scoring` is a score for one,
        or if it has more than 20 numbers and `scoring` is not named. Log loss ignores
        `class_weight`.
    others : dict from names to estimators, or None
        Further models. They get the rows of X as you passed them, and the pool if they, or
        steps of their Pipeline, take `X_unlabeled`.
    cv : "auto", int, splitter or list of (train, test) positions
        "auto" is 5. That many stratified folds are drawn twice. A splitter is used as it is, and
        sees only the labelled rows.
    groups : array of shape (n_samples,), or None
        The rows of a group are held out together.
    scoring : str, callable or None
        As in scikit-learn. None is "neg_log_loss" or "neg_root_mean_squared_error". Of two classes
        such as "No" and "Yes", the last in sorted order is the positive one.
    n_labels : list of int, or None
        Also score every model with this many of each fold's training labels.
    n_jobs : int or None
        Number of fits to run at once.
    random_state : int, RandomState or None
        Seed of the folds, and of our model unless it has its own.
    verbose : int
        Above 0, show a progress bar.

    Returns
    -------
    PretrainingComparison
        With `verdict`, `scores` and `plot()`.

    See Also
    --------
    PretrainingComparison : How to read the result.

    Notes
    -----
    Pretraining runs once if it uses no labels and the pool is used alone. Otherwise, and with
    `max_time`, each fold has its own.

    Examples
    --------
    >>> result = compare_pretraining(X, y, X_unlabeled=pool, n_labels=[50])  # doctest: +SKIP
    >>> print(result.verdict)  # doctest: +SKIP
    """
    settings = {"cv": cv, "random_state": random_state, "verbose": verbose}
    check_parameters(compare_pretraining, settings, HELD_OUT_RULES)
    seed = int(check_random_state(random_state).randint(2**31))

    def read_target(given: GivenLabels) -> Target:
        return _our_model(estimator, given.y, scoring, seed)._read_target(given)

    apart = getattr(estimator, "_training_only_features", None)
    table, labels = read_labeled_table(
        _OWNER, read_target, X, y, X_unlabeled, groups=groups, training_only_features=apart
    )
    if not len(table.pool):
        raise ValueError(
            f"{_OWNER} needs unlabelled rows: pass X_unlabeled, or a y with missing labels."
        )
    ours, target = _our_model(estimator, table.y, scoring, seed), labels.target
    has_classes = is_classifier(ours)
    truths = _labels_for_scikit_learn(table.y, ours) if has_classes else target.y
    if not has_classes and 0 < np.ptp(truths) < _LEAST_RANGE:
        raise ValueError(
            f"y spans only {np.ptp(truths):.3g}, which is too little for the simpler models and "
            "the scores. Multiply it by a constant."
        )
    name, scorer = named_scorer(scoring, np.unique(truths).tolist() if has_classes else [])
    if name == LOG_LOSS and has_classes:
        ours.set_params(class_weight=None)  # it would only distort our probabilities
    splits = _make_splits(cv, table, labels, seed)
    sizes = _check_n_labels(n_labels, min(len(train) for train, _ in splits))
    n_train = round(float(np.mean([len(train) for train, _ in splits])))

    def baselines(n_rows: int) -> dict[str, Any]:
        return make_baselines(has_classes, n_rows, ours, seed)

    _check_others(others, [*baselines(n_train), WITHOUT_POOL, WITH_POOL])
    if has_classes and isinstance(scoring, str):
        splits = _scorable_splits(splits, truths, scorer, name)
    rows = _safe_indexing(
        X if hasattr(X, "shape") else np.array(X, object), np.flatnonzero(labels.is_used)
    )
    # Our frames have text for names, so the pool is given back the names of X.
    if table.training_only:
        rows, pool = table.X, _pool_with_training_only_columns(table, ours)
    elif table.schema.is_named:
        pool = table.pool.set_axis(list(cast(pd.DataFrame, X).columns), axis=1)
    else:
        pool = table.pool.to_numpy()
    # The folds get the sample of a pool on disk, and only a shared pretraining reads the rest.
    whole = (X, y, X_unlabeled) if table.on_disk and not table.training_only else (rows, None, pool)
    models = {**(others or {}), WITHOUT_POOL: _without_pool(ours), WITH_POOL: ours}
    if is_used_alone(rows, pool):
        models[WITH_POOL] = _pretrained_once(ours, whole, pool.shape[1], verbose)

    cases = []
    for size in [None, *sizes]:
        for fold, (train, test) in enumerate(splits):
            kept = _subsample(train, target, size, seed + fold)
            for model_name, model in (baselines(size or n_train) | models).items():
                cases.append(_Case(size or n_train, fold, model_name, model, kept, test))
    first = n_train, 0, WITH_POOL
    jobs = (
        delayed(_fit_and_score)(case, rows, truths, pool, table.groups, scorer, case[:3] == first)
        for case in cases
    )
    results = Parallel(n_jobs, return_as="generator")(jobs)
    progress = tqdm(results, desc="comparing", total=len(cases), unit="fit", disable=not verbose)
    keys = pd.MultiIndex.from_tuples([case[:3] for case in cases], names=["n_labels", "fold", None])
    scores = pd.Series(list(progress), keys).unstack()[keys.unique(2)]
    scores = _drop_undefined_folds(scores, n_train, name)
    return PretrainingComparison(
        fold_scores=scores.loc[n_train],
        n_labels=len(truths),
        test_to_train=float(np.mean([len(test) / len(train) for train, test in splits])),
        scoring=name,
        curve=scores.groupby("n_labels").mean() if sizes else None,
    )


def _our_model(estimator: BaseEstimator, labels: pd.Series, scoring: Any, seed: int) -> Any:
    """Return a seeded clone of `estimator`, or the default predictor for these labels."""
    if estimator is None:
        estimator = (
            PretrainedRegressor() if implies_regression(labels, scoring) else PretrainedClassifier()
        )
    if not isinstance(estimator, PretrainedPredictor):
        raise ValueError(
            "estimator must be a PretrainedClassifier or a PretrainedRegressor. Got "
            f"{estimator!r} instead. Other models go in others={{name: model}}."
        )
    ours = clone(estimator).set_params(checkpoint=None)  # one folder cannot serve many fits
    is_frozen = isinstance(ours.transformer, FrozenEstimator)
    if is_frozen and isinstance(ours.transformer.estimator, ContrastiveMixupTransformer):
        raise ValueError(
            f"The frozen {type(ours.transformer.estimator).__name__} may have seen the labels "
            "that it would be scored on. Pass it unfrozen."
        )
    return ours if ours.random_state is not None else ours.set_params(random_state=seed)


def _labels_for_scikit_learn(labels: pd.Series, ours: PretrainedClassifier) -> np.ndarray:
    """Return the labels, numbered in their order if scikit-learn cannot take their type.

    It refuses classes such as intervals and Decimals. `ours.class_weight` is renumbered too.
    """
    classes, codes = class_codes(labels)
    if classes.dtype.kind in "biuf" or isinstance(classes[0], str):
        return classes[codes]
    if isinstance(by_class := ours.class_weight, Mapping):
        numbers = class_positions(pd.Series(list(by_class)), classes).tolist()
        ours.set_params(class_weight=dict(zip(numbers, by_class.values(), strict=True)))
    return codes


def _scorable_splits(
    splits: list[Split], labels: np.ndarray, scorer: Any, name: str
) -> list[Split]:
    """Return the splits on which the score is defined.

    It is tried on a constant guess, so that it cannot fail after minutes of fitting.
    """
    kept, cause, rows = [], None, np.zeros((len(labels), 1))
    for train, test in splits:
        guess = DummyClassifier().fit(rows[train], labels[train])
        try:
            with warnings.catch_warnings(action="ignore"):
                if np.isfinite(scorer(guess, rows[test], labels[test])):
                    kept.append((train, test))
        except ValueError as error:
            cause = error
    if len(kept) < 2:
        counts = pd.Series(labels).value_counts()
        raise ValueError(
            f"{name} is undefined on nearly every fold. {cause or ''}\nThe rarest class, "
            f"{counts.index.tolist()[-1]!r}, has {counts.iloc[-1]} of the rows. If it is missing "
            "from folds, merge it with another, use fewer with cv=2, or leave scoring at None."
        )
    if len(kept) < len(splits):
        warn_the_caller(f"{name} is undefined on some folds, which are left out.")
    return kept


def _pool_with_training_only_columns(table: Table, ours: PretrainedPredictor) -> pd.DataFrame:
    """Return the pool with those columns, which no model gets in the labelled rows.

    The parameters of `ours` that select columns are changed to the names in these frames.
    """
    known = cast(TrainingOnlyRows, table.training_only)
    (categories, texts), _ = known.columns.declared(ours.categorical_features, ours.text_features)
    cells = known.cells.set_axis(known.rows.index)
    if not table.schema.is_named:  # the other columns are numbered anew, so the names could clash
        cells = cells.add_prefix("training_only_")
    ours.set_params(
        training_only_features=list(cells), categorical_features=categories, text_features=texts
    )
    return table.pool.reset_index(drop=True).join(cells)


def _without_pool(ours: PretrainedPredictor) -> Any:
    """Return the model without its training-only columns, and any frozen transformer unfitted."""
    ours = clone(ours).set_params(training_only_features=[])
    if isinstance(ours.transformer, FrozenEstimator):
        return ours.set_params(transformer=clone(ours.transformer.estimator))
    return ours


def _pretrained_once(
    ours: PretrainedPredictor, arguments: tuple[Any, ...], n_columns: int, verbose: int
) -> Any:
    """Return the model with a fitted, frozen transformer, if every fold would pretrain alike.

    That is so if a large pool is used alone and pretraining uses no labels.
    """
    if isinstance(ours.transformer, FrozenEstimator) or ours.max_time is not None:
        return ours
    transformer = make_transformer(ours, n_columns)
    if get_tags(transformer).target_tags.required:
        return ours
    transformer.set_params(verbose=verbose).fit(*arguments)
    return clone(ours).set_params(transformer=FrozenEstimator(transformer))


def _check_others(others: Any, taken: list[str]) -> None:
    """Refuse an `others` that is no dict of estimators, or that uses a name in `taken`."""
    if others is None:
        return
    if not isinstance(others, Mapping) or not all(
        isinstance(name, str) and hasattr(model, "fit") for name, model in others.items()
    ):
        raise ValueError(f"others must be a dict from names to estimators. Got {others!r} instead.")
    if clashes := [name for name in others if name in taken]:
        raise ValueError(f"others uses the names {clashes}, which the built-in models have.")


def _make_splits(cv: Splitter, table: Table, labels: Labels, seed: int) -> list[Split]:
    """Return the splits that `cv` asks for, without those whose training labels are all equal."""
    target = labels.target
    if isinstance(cv, str | Integral):
        n_folds = _N_FOLDS if isinstance(cv, str) else int(cv)
        seeds = range(seed, seed + _N_REPEATS)
        splits = [
            pair for each in seeds for pair in random_splits(target, table.groups, n_folds, each)
        ]
    else:
        splits = given_splits(cv, table, labels)
    usable = [pair for pair in splits if len(pair[1]) and target[pair[0]].varies]
    if len(usable) < 2:
        raise ValueError(
            f"{_OWNER} needs 2 folds or more whose training labels vary, but has {len(usable)}."
        )
    return usable


def _check_n_labels(n_labels: Any, most: int) -> list[int]:
    """Return the distinct sizes in `n_labels`, without `most`, which is scored anyway."""
    if n_labels is None:
        return []
    if not np.iterable(n_labels) or not all(
        isinstance(size, Integral) and 2 <= int(size) <= most for size in n_labels
    ):
        raise ValueError(
            f"n_labels must be a list of integers from 2 to {most}, the labels of a training "
            f"fold. Got {n_labels!r} instead."
        )
    return sorted({int(size) for size in n_labels} - {most})


def _subsample(train: np.ndarray, target: Target, size: int | None, seed: int) -> np.ndarray:
    """Return `size` of the positions, among which each class comes once before any comes twice."""
    if size is None:
        return train
    shuffled = np.random.default_rng(seed).permutation(train)
    is_repeat = ~np.isin(np.arange(len(train)), target[shuffled].essential_rows())
    return np.sort(shuffled[is_repeat.argsort(kind="stable")[:size]])


def _pool_keywords(model: BaseEstimator) -> list[str]:
    """Return the keywords by which the model's `fit`, or its steps, take a pool."""
    if isinstance(model, Pipeline):
        return [f"{name}__{key}" for name, step in model.steps for key in _pool_keywords(step)]
    return ["X_unlabeled"] if has_fit_parameter(model, "X_unlabeled") else []


def _fit_and_score(
    case: _Case,
    X: TableLike,
    y: np.ndarray,
    pool: Any,
    groups: np.ndarray | None,
    scorer: Any,
    may_warn: bool,
) -> float:
    """Fit a clone of the model on one split, and return its held-out score.

    Only one fit `may_warn` that the labels are unlike the pool, since all would find the same.
    """
    _, _, name, model, train, test = case
    arguments = dict.fromkeys(_pool_keywords(model), None if name == WITHOUT_POOL else pool)
    if isinstance(model, PretrainedPredictor) and groups is not None and np.ptp(groups[train]):
        arguments["groups"] = groups[train]
    with config_context(enable_metadata_routing=False), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes")
        if not may_warn:
            warnings.simplefilter("ignore", LabelsUnlikePoolWarning)
        try:
            fitted = clone(model).fit(_safe_indexing(X, train), y[train], **arguments)
            return float(scorer(fitted, _safe_indexing(X, test), y[test]))
        except Exception as error:
            error.add_note(f"{_OWNER} met this while fitting or scoring the model {name!r}.")
            raise


def _drop_undefined_folds(scores: pd.DataFrame, n_train: int, scoring: str) -> pd.DataFrame:
    """Drop the folds on which the score means nothing, such as ROC AUC on one class."""
    is_defined = np.isfinite(scores).all(axis=1)
    if is_defined.loc[n_train].sum() < 2:
        raise ValueError(f"{scoring} is undefined on nearly every fold. Use fewer, with cv=2.")
    if not is_defined.all():
        warn_the_caller(f"{scoring} is undefined on some folds, which are left out.")
    return scores[is_defined]
