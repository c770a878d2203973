"""`MultiTargetPredictor`: a predictor for each target, which also learns from the other targets."""

import os
import warnings
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from pickle import PicklingError
from typing import Annotated, Any, ClassVar, Self

import joblib
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from ..io.archive import save
from ..learn.budget import PRETRAINING_SHARE
from ..learn.labels import GivenLabels, read_weights
from ..pretrain.pretraining import pretrain
from ..support.deadline import Deadline
from ..support.parameters import HELD_OUT_RULES, check_parameters
from ..support.parts import Key, Part, State
from ..support.types import FilePath, TableLike, Vector
from ..tables.frames import Schema, as_frame, listed_columns
from ..tables.labels import RowOrder, drop_missing_labels, find_missing_labels, read_groups
from ..tables.several_targets import read_targets, with_column_names
from ..tables.table import read_table
from ..tables.unlabeled import PoolLike
from .base import warn_of_rare_values, with_built_encoder
from .predictor import Predictor
from .pretrained_predictor import PretrainedPredictor, make_transformer
from .transformer import PretrainingTransformer

_OWNER = "MultiTargetPredictor"
_A_DICT = '{"churned": PretrainedClassifier(), "spend": PretrainedRegressor()}'


def _has_a_classifier(model: "MultiTargetPredictor") -> bool:
    given = getattr(model, "estimators_", model.estimator)
    return any(map(is_classifier, given.values() if isinstance(given, Mapping) else [given]))


class MultiTargetPredictor(Part, BaseEstimator):
    """A predictor of several targets, each of which may be known for different rows.

    One encoder is pretrained without labels. A predictor is then fitted for each target, with the
    other targets among its `training_only_features`. So a target with few labels learns from a
    related one with many. Predicting needs only the columns of X.

    Parameters
    ----------
    estimator : one of this library's predictors, or a dict of them by column of Y
        Each is cloned. Use a dict to mix classes and quantities. A search reaches the parameters
        of its entries as `estimator__<column>__<parameter>`.

    Attributes
    ----------
    estimators_ : dict
        The fitted predictor of each column of Y. Each has its own `held_out_scores_`, intervals
        or sets, explanations and `training_only_gain_`.
    n_features_in_ : int
    feature_names_in_ : ndarray of str
        The columns that are needed to predict, if their names were all strings.

    See Also
    --------
    PretrainedClassifier : Predicts classes, without tuning.
    PretrainedRegressor : Predicts a quantity, without tuning.

    Notes
    -----
    Predictors share an encoder if they would pretrain with the same parameters, `random_state`
    among them. Contrastive Mixup learns from labels, so it trains an encoder for each target. A
    predictor's `max_time` holds for each target, and the shared pretraining adds about a third of
    it. `warm_start` has no effect.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from tabular_pretrain import MCLTransformer, PretrainedRegressor
    >>> X, y = make_friedman1(300, random_state=0)
    >>> Y = pd.DataFrame({"rough": y.round(-1), "exact": pd.Series(y[:40])}, range(300))
    >>> quick = PretrainedRegressor(transformer=MCLTransformer(max_steps=5), max_steps=30)
    >>> model = MultiTargetPredictor(quick.set_params(teachers=["linear"])).fit(X, Y)
    >>> list(model.predict(X))
    ['rough', 'exact']
    """

    __metadata_request__fit: ClassVar = {"X_unlabeled": True}

    estimators_: Annotated[dict[Hashable, Any], Key("estimators")]

    def __init__(self, estimator: Predictor | Mapping[Hashable, Predictor]) -> None:
        self.estimator = estimator

    def fit(
        self,
        X: TableLike,
        Y: TableLike,
        X_unlabeled: PoolLike | None = None,
        *,
        sample_weight: Vector | None = None,
        groups: Vector | None = None,
    ) -> Self:
        """Pretrain once, and then fit a predictor for each column of Y.

        Parameters
        ----------
        X : DataFrame or array of shape (n_samples, n_features)
        Y : DataFrame or array of shape (n_samples, n_targets)
            Any label may be missing. The columns of an array are named 0, 1 and so on.
        X_unlabeled : DataFrame, array, UnlabeledRows or None
            Further rows without any label, with the columns of X.
        sample_weight : array of shape (n_samples,), or None
            One weight serves all the labels of a row. At 0, none of them is learned.
        groups : array of shape (n_samples,), or None
            The rows of a group are held out together.

        Returns
        -------
        self
        """
        order = RowOrder(X, len(as_frame(X, "X")[0]))
        targets = read_targets(Y, order)
        templates = self._templates(targets)
        is_read = targets.notna().any(axis=1).to_numpy(copy=True)
        arguments = {} if groups is None else {"groups": read_groups(groups, order)}
        if sample_weight is not None:
            arguments["sample_weight"] = weights = np.zeros(len(targets))
            weights[is_read] = read_weights(sample_weight, order, is_read)
            is_read = weights > 0
        # The labels of the other targets, as training-only columns.
        hints = targets.where(pd.Series(is_read), axis=0)
        for name, template in templates.items():
            if is_classifier(template):
                hints[name] = hints[name].astype("category")

        estimators, encoders = {}, dict[object, FrozenEstimator]()
        for number, (name, template) in enumerate(templates.items()):
            frame, pool, own = with_column_names(X, X_unlabeled, template._training_only_features)
            _refuse_targets_in(frame, targets, own)
            estimator = _with_columns_by_name(template, frame, own)
            if isinstance(estimator, PretrainedPredictor):
                _share_encoder(estimator, frame, pool, arguments.get("groups"), encoders)
            if estimator.checkpoint is not None:
                estimator.checkpoint = os.path.join(estimator.checkpoint, f"target_{number}")
            others = {f"Y[{each!r}]": hints[each].array for each in targets if each != name}
            estimator.training_only_features = [*own, *others]
            with _naming_the_column(name), warnings.catch_warnings():
                # It is no slip if two targets are known for the same rows.
                warnings.filterwarnings("ignore", r"The training-only column .Y\[")
                estimators[name] = estimator.fit(
                    frame.assign(**others), targets[name].set_axis(frame.index), pool, **arguments
                )
        self.estimators_ = estimators
        return self

    def predict(self, X: TableLike) -> pd.DataFrame:
        """Return a frame with the columns of Y, and with the index of X if that has one."""
        check_is_fitted(self)
        predicted = {name: estimator.predict(X) for name, estimator in self.estimators_.items()}
        return pd.DataFrame(predicted, X.index if isinstance(X, pd.DataFrame) else None)

    @available_if(_has_a_classifier)
    def predict_proba(self, X: TableLike) -> dict[Hashable, np.ndarray]:
        """Return the probabilities for each target that holds classes.

        The columns of each array are in the order of `estimators_[name].classes_`.
        """
        check_is_fitted(self)
        fitted = self.estimators_.items()
        return {name: each.predict_proba(X) for name, each in fitted if is_classifier(each)}

    def score(self, X: TableLike, Y: TableLike, sample_weight: Vector | None = None) -> float:
        """Return the mean over the targets of their accuracy or R², each on its labelled rows.

        A target is left out if Y has no label for it, or only one of a quantity.
        """
        check_is_fitted(self)
        targets = read_targets(Y, RowOrder(X, len(as_frame(X, "X")[0])), list(self.estimators_))
        scores = []
        for name, estimator in self.estimators_.items():
            if targets[name].count() >= (1 if is_classifier(estimator) else 2):
                with _naming_the_column(name):
                    scores.append(estimator.score(X, targets[name].array, sample_weight))
        if not scores:
            raise ValueError("score needs labels, but no column of Y has enough.")
        return float(np.mean(scores))

    def save(self, path: FilePath) -> None:
        """Write all the predictors to one file, which `tabular_pretrain.load` opens.

        A shared encoder is written once. docs/saving.md says what the file holds.

        Parameters
        ----------
        path : str or path
        """
        check_is_fitted(self)
        warn_of_rare_values(self.estimators_.values())
        save(self, path)

    @property
    def n_features_in_(self) -> int:
        return self._first.n_features_in_

    @property
    def feature_names_in_(self) -> np.ndarray:
        return self._first.feature_names_in_

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters. Those of a dict's entries are named after their columns."""
        parameters = super().get_params(deep)
        if deep and isinstance(self.estimator, Mapping):
            for name, estimator in self.estimator.items():
                parameters[prefix := f"estimator__{name}"] = estimator
                parameters |= {f"{prefix}__{k}": v for k, v in estimator.get_params().items()}
        return parameters

    def set_params(self, **parameters: Any) -> Self:
        """Set any of the parameters that `get_params` names, and return self."""
        self.estimator = parameters.pop("estimator", self.estimator)
        if not isinstance(self.estimator, Mapping):
            return super().set_params(**parameters)
        columns = {f"estimator__{name}": name for name in self.estimator}
        for key in sorted(parameters, key=len):  # an entry is replaced before it is changed
            if key in columns:
                self.estimator = {**self.estimator, columns[key]: parameters[key]}
            elif prefix := max((c for c in columns if key.startswith(f"{c}__")), default=None):
                inner = {key.removeprefix(f"{prefix}__"): parameters[key]}
                self.estimator[columns[prefix]].set_params(**inner)
            else:
                raise ValueError(
                    f"Invalid parameter {key!r} for {_OWNER}. With a dict of predictors, each name "
                    f"begins with one of {list(columns)}."
                )
        return self

    def to_state(self) -> State:
        """Return what `save` writes: the parameter `estimator`, and the fitted predictors."""
        fitted = getattr(self, "estimators_", {})
        built = {name: each._fitted.encoder.module for name, each in fitted.items()}
        if isinstance(given := self.estimator, Mapping):
            given = {name: with_built_encoder(given[name], built.get(name)) for name in given}
        else:
            given = with_built_encoder(given, next(iter(built.values()), None))
        return {"parameters": {"estimator": given}} | super().to_state()

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild the estimator that `to_state` describes."""
        model = cls.constructed(state.pop("parameters"))
        model.__dict__.update(cls.attributes_in(state))
        return model

    @property
    def _first(self) -> Predictor:
        check_is_fitted(self)
        return next(iter(self.estimators_.values()))

    def _templates(self, targets: pd.DataFrame) -> dict[Hashable, Any]:
        """Return each target's predictor, once it is known to accept those labels."""
        given: Any = self.estimator
        if not isinstance(given, Mapping):
            given = dict.fromkeys(targets, given)
        if set(given) != set(targets):
            raise ValueError(
                f"estimator has the keys {list(given)}, but Y has the columns {list(targets)}."
            )
        for name, column in targets.items():
            if not isinstance(given[name], Predictor):
                raise ValueError(
                    f"The 'estimator' parameter of {_OWNER} must be one of this library's "
                    f"predictors, or a dict of them such as {_A_DICT}. Got {given[name]!r} instead."
                )
            with _naming_the_column(name):
                if (is_missing := find_missing_labels(column)).all():
                    raise ValueError("All of its labels are missing. Drop it, or label some rows.")
                labels = drop_missing_labels(column, is_missing)
                given[name]._read_target(GivenLabels(labels, None, labels, np.ones(len(labels))))
        return {name: given[name] for name in targets}

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.target_tags.required = tags.target_tags.multi_output = True
        tags.target_tags.single_output = False
        return tags


@contextmanager
def _naming_the_column(name: Hashable) -> Iterator[None]:
    """Say in an error which target it is about, since a predictor only knows it as y."""
    try:
        yield
    except ValueError as error:
        message = f"For the column {name!r} of Y: {error}"
        if "For a quantity, use" in message or "For classes, use" in message:
            message += f" To mix the two, give {_OWNER} a dict by column, such as {_A_DICT}."
        raise ValueError(message) from error


def _refuse_targets_in(X: pd.DataFrame, targets: pd.DataFrame, training_only: list[str]) -> None:
    shared = [name for name in targets if isinstance(name, str) and name in X]
    if needed := [name for name in shared if name not in training_only]:
        raise ValueError(
            f"X and Y both have the columns {needed}, so those targets would be predicted from "
            f"themselves. Pass X.drop(columns={needed}), or rename them if they are other things."
        )


def _with_columns_by_name(template: Predictor, X: pd.DataFrame, training_only: list[str]) -> Any:
    """Return a clone that selects columns by name, as a mask would not fit once more are added."""
    estimator, names = clone(template), list(Schema.of(X).names)
    estimator.training_only_features = training_only
    for each in (estimator, getattr(estimator, "transformer", None)):
        if not isinstance(each, Predictor | PretrainingTransformer):
            continue  # a frozen transformer is not cloned, so it must not be changed
        for parameter in ("categorical_features", "text_features"):
            if pd.api.types.is_list_like(given := getattr(each, parameter)):
                selected = listed_columns(given, names, parameter, training_only)
                setattr(each, parameter, sorted(selected))
    return estimator


def _share_encoder(
    predictor: PretrainedPredictor,
    X: pd.DataFrame,
    pool: PoolLike | None,
    groups: np.ndarray | None,
    encoders: dict[object, FrozenEstimator],
) -> None:
    """Give the predictor a frozen transformer from `encoders`, which is fitted if none suits."""
    check_parameters(predictor, predictor.get_params(deep=False), HELD_OUT_RULES)
    if isinstance(predictor.transformer, FrozenEstimator):
        return
    apart = predictor.training_only_features
    transformer = make_transformer(predictor, len(X.columns.difference(apart, sort=False)))
    if get_tags(transformer).target_tags.required:
        return
    try:
        key = joblib.hash((transformer, apart))
    except PicklingError:  # it holds a lambda, whose address then tells it from others
        key = repr((type(transformer), transformer.get_params(), apart))
    if key not in encoders:
        table = read_table(X, None, pool, _OWNER, None, groups, apart)
        max_time = Deadline(predictor.max_time).share(PRETRAINING_SHARE).max_time
        transformer._keep(pretrain(table, transformer._pretraining_settings(table), max_time)[0])
        encoders[key] = FrozenEstimator(transformer)
    # These also say how to read the training-only columns, which the encoder never does.
    predictor.categorical_features = transformer.categorical_features
    predictor.text_features = transformer.text_features
    predictor.transformer = encoders[key]
