"""The transformers that pretrain without labels, and can then be fine-tuned on some."""

from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import torch
from sklearn.utils import Tags

from ..learn.folds import N_FOLDS
from ..learn.labels import GivenLabels, Labels, read_labeled_table
from ..learn.learn import learn
from ..learn.settings import Settings, StudentSettings
from ..model.fine_tuned import FineTunedEncoder, PredictionFeatures
from ..model.model import Model
from ..model.targets.classes import Classes
from ..model.targets.labels import is_quantity
from ..model.targets.quantity import Quantity
from ..model.targets.target import Target
from ..pretrain.cache import computed_once
from ..pretrain.checkpoint_folder import draw_seed
from ..pretrain.pretraining import Trainer, pretrain
from ..support.deadline import Deadline
from ..support.parameters import check_parameters, with_python_scalars
from ..support.types import Splitter, Vector
from ..tables.hashing import table_digest
from ..tables.labels import find_unlabeled_marks
from ..tables.table import Table, read_table
from ..tables.text_budget import WHY_AN_ENCODER_IS_LATE
from ..tables.unlabeled import PoolLike
from .feature_scaling import best_feature_scales, rows_to_judge
from .training_only import add_estimates, time_to_pretrain
from .transformer import OutOfFoldFeatures, PretrainingTransformer

# Beside a prediction, the label-free features are shrunk to this total variance. A linear model
# then starts from the prediction, and does not overfit the others.
_VARIANCE_BESIDE_CLASSES = 0.1
_VARIANCE_BESIDE_A_QUANTITY = 0.01
_N_ROWS_FOR_A_VARIANCE = 2000


@dataclass(kw_only=True, repr=False, eq=False)
class PretextTransformer(PretrainingTransformer):
    """The base of MCL, AMCL, DAE and VIME. A subclass only names its net and its parameters."""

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
        """Pretrain the encoder. With `fine_tune`, learn y as well.

        Parameters
        ----------
        X : DataFrame or array of shape (n_samples, n_features)
            The labelled rows as they are: text, dates and missing values are fine. With no other
            argument, X is the pool, and may be `UnlabeledRows`.
        y : array of shape (n_samples,), or None
            A row whose label is missing joins the pool. Without `fine_tune`, nothing is trained on
            the labels. If they are noisy, they only shrink all the default features by one factor,
            so that a linear model with its default penalty does not overfit.
        X_unlabeled : DataFrame, array, UnlabeledRows or None
            The pool, with the columns of X. One of at least three times the rows of X is used
            alone, unless it lacks what sets some rows of X apart. Otherwise they join it.
        groups : array of shape (n_samples,), or None
            The rows of a group are held out together. They also count as one row when the fit
            decides which words and levels are common enough to learn.

        Returns
        -------
        self
        """
        check_parameters(self, self.get_params(deep=False))
        deadline, name = Deadline(self.max_time), type(self).__name__
        given: dict[str, Any] = {
            "groups": groups,
            "training_only_features": self.training_only_features,
        }
        if self.fine_tune:
            read_target = partial(self._read_target, y)
            table, labels = read_labeled_table(name, read_target, X, y, X_unlabeled, **given)
            self._fine_tune(table, labels, deadline)
        else:
            self._pretrain(read_table(X, y, X_unlabeled, name, **given), deadline)
        if self.text_encoder is not None:
            deadline.warn_if_missed(name, WHY_AN_ENCODER_IS_LATE)
        return self

    def _pretrain(self, table: Table, deadline: Deadline, trainer: Trainer | None = None) -> None:
        settings = self._pretraining_settings(table)
        encoder, encoded = pretrain(table, settings, time_to_pretrain(table, deadline), trainer)
        encoder, out_of_fold = add_estimates(encoder, table, settings, deadline)
        # The next step may be one of scikit-learn's, for which -1 marks an unlabelled row.
        known = np.flatnonzero([] if table.y is None else ~find_unlabeled_marks(table.y))
        if self.passthrough == "auto" and table.y is not None and len(known):
            judged = known[rows_to_judge(table.with_rows(known))]
            features = encoder.features_of(encoded.labeled.values[judged])
            scales = best_feature_scales(features, table.y.iloc[judged])
            encoder = encoder.with_scaled_features(scales)
        self._keep(encoder, out_of_fold)

    def _read_target(self, y: Vector, given: GivenLabels) -> Target:
        kind, name = self.fine_tune, type(self).__name__
        if kind == "regression" or (kind != "classification" and is_quantity(y, given.y)):
            return Quantity.read(given.y, None, given.weights, name)
        return Classes.read(given.y, None, given.all_labels, name, "fine_tune='regression'")

    def _fine_tune(
        self, table: Table, labels: Labels, deadline: Deadline, cv: Splitter = N_FOLDS
    ) -> None:
        """Learn the labels. `cv` must hold out each of their rows once."""
        settings = Settings(
            pretraining=self._pretraining_settings(table),
            cv=cv,
            teachers="auto",
            student=StudentSettings(
                precision=self.precision, device=self.device, checkpoint=self.checkpoint
            ),
            seed=draw_seed(self),
            max_time=deadline.max_time,
            verbose=self.verbose,
        )

        def learn_with_predictions() -> tuple[Model, np.ndarray]:
            model = learn(table, labels, settings)
            return model, model.evaluation.record.teacher_predictions

        # A search over the next step's parameters asks for the same fit again and again. The
        # user's own objects have no reliable key, so with those only the pretraining is shared.
        memory = settings.pretraining.memory
        if memory is None or not (self.encoder is self.preprocessor is self.text_encoder is None):
            model, out_of_fold = learn_with_predictions()
        else:
            key = self._cache_key(table, labels), labels.weights, cv
            model, out_of_fold = computed_once(memory, key, learn_with_predictions)
        out_of_fold = out_of_fold[labels.has_weight]

        encoder, target = model.encoder, model.target
        is_for_trees = self.passthrough != "auto" and bool(self.passthrough)
        if not is_for_trees:
            wanted = (
                _VARIANCE_BESIDE_CLASSES if target.is_categorical else _VARIANCE_BESIDE_A_QUANTITY
            )
            rows = model.front_end.encode(table.X.iloc[:_N_ROWS_FOR_A_VARIANCE], complaints=[])
            variances = encoder.features_of(rows.values).var(axis=0)
            factor = (wanted / max(variances.sum(), wanted)) ** 0.5
            encoder = encoder.with_scaled_features(np.full(len(variances), factor))
        classes = target.names if isinstance(target, Classes) else None
        columns = PredictionFeatures(out_of_fold, classes, is_for_trees)
        self._keep(
            FineTunedEncoder(
                encoder.front_end, encoder.net, encoder.features, encoder.n_rows, model, columns
            ),
            OutOfFoldFeatures(labels.is_used, columns(torch.tensor(out_of_fold)).numpy()),
        )

    def _cache_key(self, table: Table, labels: Labels) -> object:
        """Return everything that the result of `learn` depends on."""
        parameters = with_python_scalars(self.get_params(deep=False)) | {"verbose": None}
        on_disk = table.on_disk and table.on_disk.files.fingerprint
        kinds = repr((type(self), type(labels.target), sorted(parameters.items())))
        tables = table.X, table.pool, table.y, *table.training_only_frames
        return kinds, table_digest(*tables), table.groups, on_disk

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = bool(self.fine_tune)
        return tags
