"""Learned columns for AutoGluon's other models.

AutoGluon's pickles name this module, so the generator must stay in it.
"""

from typing import Any

import numpy as np
import pandas as pd
import torch
from autogluon.features.generators import AbstractFeatureGenerator
from autogluon.tabular.learner import DefaultLearner
from sklearn.base import clone

from tabular_pretrain import ContrastiveMixupTransformer, MCLTransformer
from tabular_pretrain.estimators.transformer import OutOfFoldFeatures, PretrainingTransformer
from tabular_pretrain.learn.folds import N_FOLDS
from tabular_pretrain.learn.labels import GivenLabels, read_labeled_table
from tabular_pretrain.model.targets.classes import Classes
from tabular_pretrain.model.targets.quantity import Quantity
from tabular_pretrain.model.targets.target import Target
from tabular_pretrain.support.deadline import Deadline
from tabular_pretrain.support.parameters import check_parameters
from tabular_pretrain.support.slicing import row_blocks

from .context import limited_threads, locals_of, reserved_names, set_limits
from .folder import sample_pool
from .patches import patch_stack_levels
from .pickling import pack, unpack
from .splits import blocks_and_groups, splits_of_blocks

_SHARE_OF_TIME = 0.3  # most of it is left to the models that use these columns
_OWNER = "MCLFeatureGenerator"


def _fit_transformer(
    transformer: Any, X: pd.DataFrame, y: pd.Series | None, deadline: Deadline
) -> OutOfFoldFeatures | None:
    """Fit the transformer. If it learns labels, return the out-of-fold features of their rows."""
    if not transformer.fine_tune:
        transformer.fit(sample_pool(X, deadline))
        return None
    if y is None:
        raise ValueError(f"With fine_tune, {_OWNER} needs y.")
    if locals_of(DefaultLearner.general_data_processing):
        _fine_tune_in_a_predictor(transformer, X, deadline)
    else:
        transformer.fit(X, pd.Series(y).array)
    return transformer._out_of_fold


def _fine_tune_in_a_predictor(transformer: Any, X: pd.DataFrame, deadline: Deadline) -> None:
    """Fine-tune with the predictor's problem type, weights, and groups or time order.

    X holds the training rows, then the validation rows, and then the pool. Only the labels of the
    first are learned.
    """
    call = locals_of(DefaultLearner.general_data_processing)
    y, weights = call["y"].to_numpy(), call["w"]
    is_quantity = call["self"].problem_type in ("regression", "quantile")
    transformer.set_params(fine_tune="regression" if is_quantity else "classification")
    check_parameters(transformer, transformer.get_params(deep=False))

    def read_target(given: GivenLabels) -> Target:
        if is_quantity:
            return Quantity.read(given.y, None, given.weights, _OWNER)
        # These are AutoGluon's numbers for the classes, so they need none of a user's checks.
        names, codes = np.unique(given.y, return_inverse=True)
        if len(names) < 2:
            raise ValueError(f"sample_weight leaves only 1 class, but {_OWNER} needs 2 or more.")
        return Classes(codes, names)

    blocks, groups = blocks_and_groups()
    table, labels = read_labeled_table(
        _OWNER,
        read_target,
        X.iloc[: len(y)],
        y,
        sample_pool(X.iloc[len(y) :], deadline),
        sample_weight=None if weights is None else weights.to_numpy(),
        groups=groups,
    )
    cv = N_FOLDS if blocks is None else splits_of_blocks(blocks)
    transformer._fine_tune(table, labels, Deadline(transformer.max_time), cv)


class MCLFeatureGenerator(AbstractFeatureGenerator):
    """A feature generator that learns columns `mcl_*` from all rows, `unlabeled_data` included.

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
        those of `tuning_data`. Those models keep to the predictor's problem type, `sample_weight`,
        `groups` and `validation_structure`. Folds that withhold further labels from each model, as
        with `temporal_forward_only`, are refused.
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
        if transformer.training_only_features is not None:
            raise ValueError(
                f"{_OWNER} takes no training_only_features, since it is fitted on the validation "
                "rows too. Name them in with_pretraining(training_only_features=[...])."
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
            patch_stack_levels()
        resources = fit["trainer_fit_kwargs"]["core_kwargs"]["total_resources"] if fit else {}
        n_threads = resources.get("num_cpus", "auto")
        deadline = Deadline(time_limit or fit.get("time_limit"))
        transformer = clone(self.transformer).set_output(transform="default")
        device = "cpu" if resources.get("num_gpus") == 0 else transformer.device
        set_limits(transformer, device, deadline.share(_SHARE_OF_TIME))
        with limited_threads(torch.get_num_threads() if n_threads == "auto" else n_threads):
            out_of_fold = _fit_transformer(transformer, X, y, deadline)
            self.transformer_ = transformer
            learned = self.transformer_.get_feature_names_out()[self._is_learned]
            while not self._taken.isdisjoint(self._prefix + learned):
                self._prefix += "_"
            columns = self._transform(X)
        if out_of_fold is not None:
            is_labeled, values = out_of_fold
            columns.iloc[np.flatnonzero(is_labeled), -values.shape[1] :] = values
        return columns, {}

    @property
    def _is_learned(self) -> np.ndarray:
        """Return which of the transformer's features are not input columns passed through."""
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
        """Return the state for AutoGluon's pickle, with the transformers as `save` writes them."""
        names = {"transformer", "transformer_"} & set(vars(self))
        return vars(self) | {name: pack(getattr(self, name)) for name in names}

    def __setstate__(self, state: dict[str, Any]) -> None:
        names = {"transformer", "transformer_"} & set(state)
        self.__dict__.update(state, **{name: unpack(state[name]) for name in names})

    @staticmethod
    def get_default_infer_features_in_args() -> dict[str, Any]:
        """Return which columns AutoGluon should pass in: all but images."""
        return {"invalid_special_types": ["image_path", "image_bytearray"]}
