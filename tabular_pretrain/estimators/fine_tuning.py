"""The transformers that pretrain without labels, and can then learn from some."""

import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Self, cast

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
from torch.nn.utils import parameters_to_vector

from ..learn.distillation import StudentSettings, distill
from ..learn.ensemble import teach
from ..learn.folds import Folds
from ..learn.labels import LabeledInput
from ..learn.plan import PRETRAINING_SHARE_OF_TIME, Plan
from ..learn.reading import CompactRows, training_set_of
from ..model.evaluation import held_out_predictions
from ..model.targets.classes import Classes
from ..model.targets.quantity import Quantity
from ..model.targets.target import Target
from ..pretrain.cache import computed_once
from ..pretrain.checkpoint_folder import draw_seed
from ..pretrain.encoder import FittedEncoder
from ..support.deadline import Deadline
from ..support.types import TableLike, Vector
from ..tables.unlabeled import PoolLike
from .fine_tuned import FineTuned
from .transformer import PretrainingTransformer

_N_FOLDS = 5  # all of them, since every labelled row needs its features
# Of the label-free features together, which a linear head would otherwise overfit.
_VARIANCE_BESIDE_CLASSES, _VARIANCE_BESIDE_A_QUANTITY = 0.1, 0.01


@dataclass(kw_only=True, repr=False, eq=False)
class FineTuningTransformer(PretrainingTransformer):
    """With `fine_tune`, it runs a predictor's teachers and student after the pretraining."""

    __metadata_request__fit: ClassVar = {"X_unlabeled": True, "groups": True}

    fine_tune: bool | str = False

    def fit(
        self,
        X: PoolLike,
        y: Vector | None = None,
        X_unlabeled: PoolLike | None = None,
        *,
        groups: Vector | None = None,
    ) -> Self:
        """Pretrain the encoder, and with `fine_tune` learn y.

        Parameters
        ----------
        X : DataFrame or array of shape (n_samples, n_features)
            The labelled rows, as they are: text, dates and missing values are fine. With
            no other argument it is the pool, and may be `UnlabeledRows`.
        y : array of shape (n_samples,), or None
            A row whose label is missing joins the pool. Without `fine_tune`, nothing is trained on
            the labels: if they are noisy, they shrink all the default features by one factor, so
            that a head with its default penalty does not overfit.
        X_unlabeled : DataFrame, array, UnlabeledRows or None
            The pool, with the columns of X. One of at least three times the rows of X is used
            alone, unless it lacks what sets some rows of X apart. Otherwise they join it.
        groups : array of shape (n_samples,), or None
            The rows of a group are held out together. Inert without `fine_tune`.

        Returns
        -------
        self
        """
        if not self.fine_tune:
            return super().fit(X, y, X_unlabeled)
        self._fit_and_fine_tune(X, y, X_unlabeled, groups)
        return self

    def fit_transform(
        self,
        X: TableLike,
        y: Vector | None = None,
        X_unlabeled: PoolLike | None = None,
        *,
        groups: Vector | None = None,
        **others: object,
    ) -> np.ndarray:
        """Fit, and return the features of X. The parameters are those of `fit`.

        With `fine_tune`, this differs from `fit(X, y).transform(X)`, as in `TargetEncoder`: each
        labelled row's come from teachers that never saw its label. Fit your model on these.
        """
        if not self.fine_tune:
            return super().fit_transform(X, y, X_unlabeled, **others)
        if others:
            raise TypeError(f"{type(self).__name__}.fit_transform does not take {list(others)}.")
        given, held_out = self._fit_and_fine_tune(X, y, X_unlabeled, groups)
        encoder, is_labeled = self.fitted_encoder_, given.train.is_labeled
        fine_tuned = cast(FineTuned, encoder.fine_tuned)
        features = np.empty((len(is_labeled), len(encoder.feature_names())), np.float32)
        batch = encoder.front_end.batch(given.train.X)
        features[is_labeled] = fine_tuned.features(encoder, batch, held_out)
        if n_unlabeled := int((~is_labeled).sum()):
            batch = encoder.front_end.batch(given.train.pool.frame.iloc[:n_unlabeled])
            features[~is_labeled] = fine_tuned.features(encoder, batch)
        return features

    def _fit_and_fine_tune(
        self, X: TableLike, y: Vector | None, X_unlabeled: PoolLike | None, groups: Vector | None
    ) -> tuple[LabeledInput, np.ndarray]:
        deadline, estimator_name = self._start_clock(), type(self).__name__
        if y is None:
            raise ValueError(
                f"With fine_tune, {estimator_name} requires y to be passed, but the target y is None."
            )
        given = LabeledInput.read((X, y, None), (None,) * 3, X_unlabeled, groups, estimator_name)
        target, seed = self._read_target(given, y), draw_seed(self)
        folds = Folds.of(_N_FOLDS, given, target, seed)
        n_rows, n_columns = given.train.X.shape
        plan = Plan.of("auto", StudentSettings.batch_size, n_rows, n_columns, False, False)

        pretrained = copy.copy(self)  # so that an interrupted fit leaves the old one whole
        pretrained.max_time = self.max_time and PRETRAINING_SHARE_OF_TIME * self.max_time
        rows = pretrained.fit_rows(replace(given.train, pool=given.train.pool.affordable(deadline)))
        encoder, compact = pretrained.fitted_encoder_, CompactRows.of(rows, plan.n_rows)
        learn = partial(self._learn, compact, encoder, given, folds, plan, seed, deadline)
        if self._memory is None or self.encoder is not None:  # a user's module may not pickle
            fine_tuned, held_out = learn()
        else:  # a search over the last step's parameters asks for the same again and again
            key = self._key(compact, encoder, given, folds)
            fine_tuned, held_out = computed_once(self._memory, key, learn)
        if self.passthrough != "auto" and self.passthrough:
            fine_tuned = fine_tuned.for_trees(held_out)
        else:
            wanted = (
                _VARIANCE_BESIDE_CLASSES if target.is_categorical else _VARIANCE_BESIDE_A_QUANTITY
            )
            variances = encoder.features_of(compact.labeled.rows[:2000]).var(axis=0)
            factor = (wanted / max(variances.sum(), wanted)) ** 0.5
            encoder = encoder.emphasizing(np.full(len(variances), factor))
        self._keep(replace(encoder, fine_tuned=fine_tuned))
        return given, held_out

    def _read_target(self, given: LabeledInput, y: Vector) -> Target:
        kind, estimator_name = self.fine_tune, given.train.estimator_name
        if not isinstance(kind, str):  # as y was given, since dropping its gaps may leave integers
            labels = np.asarray(y, object).ravel()[given.is_used]
            is_float = infer_dtype(labels) in ("floating", "mixed-integer-float", "decimal")
            is_time = given.y.dtype.kind in "mM"  # no classes, and `Quantity` says what to do
            kind = "regression" if is_float or is_time else "classification"
        if kind == "regression":
            return Quantity.read(given.y, None, given.weights, estimator_name)
        return Classes.read(
            given.y, None, given.all_labels, estimator_name, "fine_tune='regression'"
        )

    def _learn(
        self,
        compact: CompactRows,
        encoder: FittedEncoder,
        given: LabeledInput,
        folds: Folds,
        plan: Plan,
        seed: int,
        deadline: Deadline,
    ) -> tuple[FineTuned, np.ndarray]:
        """And the held-out predictions for the labelled rows."""
        data = training_set_of(compact, encoder, given, folds, seed, deadline, self.checkpoint)
        ensemble = teach("auto", data, deadline, self.verbose)
        settings = StudentSettings(self.precision, self.device, self.checkpoint, self.verbose)
        student, _ = distill(ensemble, encoder, plan, settings, deadline)
        held_out = held_out_predictions(ensemble.cross_fitted(), ensemble.target, data.folds)
        return FineTuned.of(student, ensemble.target, held_out), held_out

    def _key(
        self, compact: CompactRows, encoder: FittedEncoder, given: LabeledInput, folds: Folds
    ) -> object:
        """All that `_learn` depends on."""
        weights = parameters_to_vector(encoder.module.parameters()).detach().cpu().numpy()
        frames = given.train.X, compact.pool.frame, given.y
        cells = [pd.util.hash_pandas_object(each, index=False).to_numpy() for each in frames]
        settings = repr(
            sorted(
                (self.get_params(deep=False) | dict.fromkeys(["passthrough", "verbose"])).items()
            )
        )
        return (
            weights,
            cells,
            folds.groups,
            settings,
            type(folds.target).__name__,
            str(given.y.dtype),
        )
