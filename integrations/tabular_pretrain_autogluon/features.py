"""The embedding as columns for AutoGluon's other models."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from autogluon.features.generators import AbstractFeatureGenerator
from autogluon.tabular.learner import DefaultLearner
from sklearn.base import clone

from tabular_pretrain import ContrastiveMixupTransformer, MCLTransformer
from tabular_pretrain.estimators.transformer import PretrainingTransformer
from tabular_pretrain.support.deadline import Deadline
from tabular_pretrain.support.slicing import row_blocks

from .callers import locals_of
from .derived_columns import reserved_names
from .kept_pool import bounded
from .packing import packed, unpacked
from .resources import granted, limited_threads
from .stack_levels import spare_discarded_folds

_SHARE_OF_TIME = 0.3  # most of it is left to the models that use these columns


def _fit(
    transformer: Any, X: pd.DataFrame, y: pd.Series | None, deadline: Deadline
) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the rows whose labels it has learned, and their cross-fitted features."""
    if not transformer.fine_tune:
        transformer.fit(bounded(X, deadline))
        return np.empty(0, int), None
    if y is None:
        raise ValueError("With fine_tune, MCLFeatureGenerator needs y.")
    # X is the training rows, then those of tuning_data, then the pool.
    call = locals_of(DefaultLearner.general_data_processing)
    taught = np.flatnonzero(pd.Series(y).notna().iloc[: len(call.get("y", y))])
    groups = call.get("groups")
    if call:  # beside a pool's missing labels, classes have become floats
        is_quantity = call["self"].problem_type in ("regression", "quantile")
        transformer.set_params(fine_tune="regression" if is_quantity else "classification")
        y = call["y"]
    pool = X.iloc[np.setdiff1d(np.arange(len(X)), taught)]
    return taught, transformer.fit_transform(
        X.iloc[taught],
        pd.Series(y).iloc[taught].array,
        bounded(pool, deadline) if len(pool) else None,
        groups=None if groups is None else groups.to_numpy()[taught],
    )


class MCLFeatureGenerator(AbstractFeatureGenerator):
    """Columns `mcl_*`, learned from every row of the fit, `unlabeled_data` included.

    Pass it to `AutoMLPipelineFeatureGenerator(custom_feature_generators=[...])`. It keeps to the
    `num_cpus` and to `num_gpus=0` of the predictor's `fit`, and trains for at most 30% of its
    `time_limit_preprocessing`, or else of its `time_limit`. If the table has a column with one of
    those names, they begin with `mcl__` instead.

    Parameters
    ----------
    transformer : one of the library's transformers that pretrains without labels, or None
        It is cloned. None is `MCLTransformer(passthrough=True, random_state=0)`, whose few learned
        columns suit trees. The input columns that it passes through are not repeated.
    fine_tune : bool, "classification" or "regression"
        Whether the transformer learns the label too, as it also does if its own `fine_tune` is set.
        Each training row's columns then come from models that never saw its label, and none sees
        those of `tuning_data`.
    **kwargs
        Those of AutoGluon's `AbstractFeatureGenerator`.

    Attributes
    ----------
    transformer_ : the fitted transformer

    See Also
    --------
    MCLModel : A model that pretrains on `unlabeled_data`.
    tabular_pretrain.MCLTransformer : The default method, as features for your own model.

    Examples
    --------
    >>> from autogluon.features.generators import AutoMLPipelineFeatureGenerator
    >>> features = AutoMLPipelineFeatureGenerator(custom_feature_generators=[MCLFeatureGenerator()])
    >>> TabularPredictor(label="y").fit(  # doctest: +SKIP
    ...     labeled, unlabeled_data=pool, feature_generator=features
    ... )
    """

    _prefix = "mcl_"

    def __init__(
        self, *, transformer: Any = None, fine_tune: bool | str = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        if transformer is None:
            transformer = MCLTransformer(passthrough=True, random_state=0)
        is_ours = isinstance(transformer, PretrainingTransformer)
        if not is_ours or isinstance(transformer, ContrastiveMixupTransformer):
            raise ValueError(
                "transformer must be one of the library's that use no labels, since it is fitted "
                f"on the validation rows too. Got {transformer!r} instead."
            )
        if fine_tune and not transformer.fine_tune:
            transformer = clone(transformer).set_params(fine_tune=fine_tune)
        self.transformer = transformer

    def fit_transform(self, X: pd.DataFrame, *args: Any, **kwargs: Any) -> pd.DataFrame:
        """Fit, and return the learned columns."""
        self._taken = reserved_names(X)  # `_fit_transform` sees only the columns that it reads
        return super().fit_transform(X, *args, **kwargs)

    def _fit_transform(
        self,
        X: pd.DataFrame,
        y: pd.Series | None = None,
        time_limit: float | None = None,
        **kwargs: Any,
    ) -> tuple[pd.DataFrame, dict[str, list[str]]]:
        fit = locals_of(DefaultLearner._fit)  # it hands a generator none of its limits
        if fit.get("X_unlabeled") is not None:
            spare_discarded_folds()
        resources = fit["trainer_fit_kwargs"]["core_kwargs"]["total_resources"] if fit else {}
        n_threads = resources.get("num_cpus", "auto")
        deadline = Deadline(time_limit or fit.get("time_limit"))
        transformer = clone(self.transformer).set_output(transform="default")
        device = "cpu" if resources.get("num_gpus") == 0 else transformer.device
        granted(transformer, device, deadline.share(_SHARE_OF_TIME))
        with limited_threads(torch.get_num_threads() if n_threads == "auto" else n_threads):
            is_taught, held_out = _fit(transformer, X, y, deadline)
            self.transformer_ = transformer
            learned = self.transformer_.get_feature_names_out()[self._is_learned]
            while not self._taken.isdisjoint(self._prefix + learned):
                self._prefix += "_"
            columns = self._transform(X)
        if held_out is not None:
            columns.iloc[is_taught] = held_out[:, self._is_learned]
        return columns, {}

    @property
    def _is_learned(self) -> np.ndarray:
        encoder = self.transformer_._fitted
        is_learned = np.ones(len(encoder.feature_names()), bool)
        is_learned[: len(encoder.features.kinds)] = np.not_equal(encoder.features.kinds, "inputs")
        return is_learned

    def _transform(self, X: pd.DataFrame) -> pd.DataFrame:
        is_learned = self._is_learned
        names = self._prefix + self.transformer_.get_feature_names_out()[is_learned]
        values = np.empty((len(X), len(names)), np.float32)
        for block in row_blocks(len(X)):
            values[block] = self.transformer_.transform(X.iloc[block])[:, is_learned]
        return pd.DataFrame(values, X.index, names)

    def __getstate__(self) -> dict[str, Any]:
        names = {"transformer", "transformer_"} & set(vars(self))
        return vars(self) | {name: packed(getattr(self, name)) for name in names}

    def __setstate__(self, state: dict[str, Any]) -> None:
        names = {"transformer", "transformer_"} & set(state)
        self.__dict__.update(state, **{name: unpacked(state[name]) for name in names})

    @staticmethod
    def get_default_infer_features_in_args() -> dict[str, Any]:
        return {"invalid_special_types": ["image_path", "image_bytearray"]}
