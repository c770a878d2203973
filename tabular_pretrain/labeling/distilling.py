"""Teaching the user's own estimator a model's answers."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, check_random_state

from ..estimators.base import Estimator
from ..model.targets.labels import as_quantities
from ..support.parameters import COUNT, RULES, check_parameters
from ..support.types import FilePath, Seed, Vector
from ..tables.frames import Schema, labeled_frame
from ..tables.source import MemorySource, Source, open_source
from ..tables.unlabeled import PoolLike
from .models import AnyModel, number_classes
from .positions import known_labels
from .teaching import can_repeat_rows, check_teachable, fit_clone, uses_xgboost

# With this many copies of each row, drawn labels teach about as well as exact probabilities would.
# The longer the pool, the fewer it needs.
_COPIES_AT_MAX_ROWS = 4
_MOST_COPIES = 32
_FEWEST_ROWS = 5  # of each class, so that an estimator can split them into five stratified folds
_MOST_MOVED = 0.1  # the share of the rows that may be given to rare classes for that


def distill(
    model: Any,
    estimator: Any,
    X: PoolLike | FilePath,
    y: Vector | None = None,
    *,
    max_rows: int = 50_000,
    random_state: Seed = None,
) -> Any:
    """Return a clone of your own estimator that has learned a model's answers on the rows of X.

    The clone holds nothing of this library, so it is served as your estimator was before. A
    regressor learns the model's predictions. A classifier learns its probabilities, from copies of
    each row whose labels are drawn in those proportions. See docs/guide/improve.md.

    Parameters
    ----------
    model : fitted classifier or regressor
        One of this package's predictors, or a Pipeline or search that ends in one.
    estimator : classifier or regressor
        Any scikit-learn estimator or Pipeline, including those of LightGBM, XGBoost and CatBoost.
        It is left unchanged. It must be able to fit from X and y alone, without an `eval_set`.
    X : DataFrame, array, UnlabeledRows, or the path of a Parquet file or folder
        The pool, and any labelled rows. The clone gets the columns that `model` needs to predict,
        in the order of its fit, and with the dtypes that they have here.
    y : array of shape (n_samples,), or None
        The true labels of some rows of X, and missing elsewhere. Those rows are always used, and
        keep their labels. Unless X has an index of its own, it may be a Series of those labels
        alone, indexed by position.
    max_rows : int
        A longer X is sampled down to this many rows, which only the labelled ones can exceed. With
        their copies, a classifier gets at most four times as many.
    random_state : int, RandomState or None
        The seed of the sample, of the drawn labels, and of any part of `estimator` that has none.

    Returns
    -------
    fitted clone of `estimator`
        A classifier has the classes of `model`, and any others that y holds. XGBoost refuses
        names, so it gets each class's position in their sorted order, as in `model.classes_`.

    See Also
    --------
    auto_label : Labels only the rows of which a model is sure enough.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.tree import DecisionTreeClassifier
    >>> from tabular_pretrain import MCLTransformer, PretrainedClassifier
    >>> X, y = load_iris(return_X_y=True)
    >>> model = PretrainedClassifier(transformer=MCLTransformer(max_steps=5), max_steps=50)
    >>> model = model.set_params(teachers=["linear"], random_state=0).fit(X[::5], y[::5])
    >>> tree = distill(model, DecisionTreeClassifier(max_depth=3), X, random_state=0)
    >>> bool(tree.score(X, y) > 0.8)
    True
    """
    settings = {"max_rows": max_rows, "random_state": random_state}
    check_parameters(distill, settings, RULES | {"max_rows": COUNT})
    classes = AnyModel(model).classes
    check_teachable(estimator, has_classes=classes is not None)
    seed = int(check_random_state(random_state).randint(2**30))
    rng = np.random.default_rng(seed)

    columns = _columns_of(model)
    source = open_source(X, columns)
    known = known_labels(y, source)
    positions = _sample(source, known.index.to_numpy(), max_rows, rng)
    rows = _without_training_only(_read(source, positions, columns), _schema_of(model))
    is_known = np.isin(positions, known.index)

    if classes is None:
        values = np.array(model.predict(rows), np.float64)
        if len(known):
            values[is_known] = as_quantities(known, "y", "distill")
        return fit_clone(estimator, rows, values[None], seed)

    n_copies = 1
    if can_repeat_rows(estimator) and not is_known.all():
        n_copies = min(_COPIES_AT_MAX_ROWS * max_rows // len(positions), _MOST_COPIES)
    probabilities = np.asarray(model.predict_proba(rows))
    codes = np.empty((n_copies, len(positions)), np.intp)
    if len(known):
        codes[:, is_known], classes = number_classes(known, classes)
    # Unless y has added to them, the clone's classes keep the dtype of the model's.
    names = np.asarray(model.classes_ if len(classes) == len(model.classes_) else classes)
    codes[:, ~is_known] = draw_labels(probabilities[~is_known], n_copies, rng)
    codes[0] = with_every_class(codes[0], probabilities, ~is_known)
    try:
        return fit_clone(estimator, rows, names[codes], seed)
    except ValueError:
        # XGBoost takes only 0, 1, 2 and so on. But an ensemble around it may number the classes.
        if not uses_xgboost(estimator):
            raise
    return fit_clone(estimator, rows, names.argsort().argsort()[codes], seed)


def _columns_of(model: Any) -> list[str] | None:
    """Return the names of the columns that a model predicts from, if it was fitted with names."""
    if hasattr(model, "feature_names_in_"):
        return list(model.feature_names_in_)
    # scikit-learn keeps only names that are strings, but our predictors match any.
    schema = _schema_of(model)
    return list(schema.names) if schema and schema.is_named else None


def _schema_of(model: Any) -> Schema | None:
    """Return the schema of the step that first reads a model's input, if that step is ours."""
    if isinstance(model, Estimator):
        return model._front_end.schema
    if isinstance(model, Pipeline):
        return _schema_of(model[0])
    if isinstance(model, FrozenEstimator):
        return _schema_of(model.estimator)
    return _schema_of(model.best_estimator_) if hasattr(model, "best_estimator_") else None


def _sample(
    source: Source, labeled: np.ndarray, max_rows: int, rng: np.random.Generator
) -> np.ndarray:
    """Return the sorted positions of all labelled rows, and of random others up to `max_rows`."""
    others = np.setdiff1d(source.draw(max_rows, int(rng.integers(2**31))), labeled)
    return np.union1d(labeled, rng.permutation(others)[: max(max_rows - len(labeled), 0)])


def _read(source: Source, positions: np.ndarray, columns: list[str] | None) -> Any:
    """Return some rows and columns in the table's own type, on which a Pipeline may rely."""
    if isinstance(source, MemorySource):
        rows = _safe_indexing(source.rows, positions)
    else:
        rows = source.take(positions)
    if columns is None or (frame := labeled_frame(rows)) is None:
        return rows
    # The model complains of a column that is missing or repeated.
    places = pd.Index(map(str, frame.columns)).get_indexer_for(columns)
    if not (places >= 0).any():
        return rows
    return _safe_indexing(rows, places[places >= 0].tolist(), axis=1)


def _without_training_only(rows: Any, schema: Schema | None) -> Any:
    """Drop the training-only columns from rows that the model matches by position."""
    if schema is None or not schema.skipped:
        return rows
    if isinstance(rows, list):
        return [schema.without_skipped(row) for row in rows]
    width = rows.shape[-1]
    kept = schema.without_skipped(range(width))
    return rows if len(kept) == width else _safe_indexing(rows, kept, axis=1)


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
