"""Contrastive Mixup."""

from dataclasses import replace
from typing import Annotated, Self

import numpy as np
import pandas as pd
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags

from ..learn.folds import random_folds
from ..model.targets.classes import Classes
from ..model.targets.labels import encode_classes
from ..pretrain.encoder import FittedEncoder
from ..pretrain.layers.features import TwoStageFeatures
from ..pretrain.mixup import WHY_MIXUP_IS_LATE, cross_fit
from ..pretrain.nets.contrastive_mixup import ContrastiveMixupNet
from ..pretrain.pretraining import pretrain
from ..pretrain.settings import MixupSettings, PretrainingSettings
from ..support.deadline import Deadline
from ..support.parameters import check_parameters
from ..support.parts import Key
from ..support.types import TableLike, Vector
from ..tables.copies import find_copies
from ..tables.seen_rows import SeenRows
from ..tables.table import Table, read_table
from ..tables.unlabeled import PoolLike
from .docstrings import with_shared_docs
from .feature_scaling import best_feature_scales, rows_to_judge
from .parameters import ContrastiveMixupParameters
from .pretext_transformer import PretextTransformer
from .training_only import add_estimates, time_to_pretrain
from .transformer import OutOfFoldFeatures, PretrainingTransformer

_FAINT = 0.03  # as a factor on a block's variance, which a default penalty then all but ignores


@with_shared_docs
class ContrastiveMixupTransformer(ContrastiveMixupParameters, PretrainingTransformer):
    """Features learned from classes and a pool by Contrastive Mixup (Darabi et al., 2021).

    The encoder is pretrained without labels, as in `MCLTransformer`. It then learns to draw each
    class together, from the labels and from pseudo-labels that spread to the pool.

    As with `TargetEncoder`, `fit(X, y).transform(X)` differs from `fit_transform(X, y)`. The
    encoder memorises its labels, so `fit_transform` embeds each labelled row with a net that never
    saw it. Fit a head on the output of `fit_transform`, as a Pipeline does.

    Parameters
    ----------
    {contrastive_mixup}

    Attributes
    ----------
    {pseudo_labels}
    {attributes}

    See Also
    --------
    ContrastiveMixupClassifier : Also gives each row of the pool a pseudo-label.
    MCLTransformer : The default method, as features for your own model.

    Notes
    -----
    Labels spread over the embeddings' first 64 principal components, where (I - alpha A) C = Y is
    solved by conjugate gradients. Identical rows share a node. For `pseudo_labels_`, rows outside
    the graph take the scores of their neighbours in it.

    Unless `cv=None`, the cross-fitting can fail scikit-learn's `check_transformer_general` and
    `check_transformer_data_not_an_array`.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"size": [1.0, 1.1, 1.2, 9.0, 9.1, 9.2]}, index=list("abcdef"))
    >>> y = ["small", None, None, None, None, "large"]
    >>> mixup = ContrastiveMixupTransformer(n_neighbors=2, max_steps=5, random_state=0)
    >>> mixup.fit(X, y).pseudo_labels_.to_dict()
    {'b': 'small', 'c': 'small', 'd': 'large', 'e': 'large'}
    """

    _net_class = ContrastiveMixupNet
    classes_: Annotated[np.ndarray, Key("classes")]
    _seen: Annotated[SeenRows | None, Key("seen")] = None

    def fit(
        self, X: TableLike, y: Vector | None = None, X_unlabeled: PoolLike | None = None
    ) -> Self:
        """Train the encoder, and pseudo-label the pool.

        Parameters
        ----------
        X : DataFrame or array of shape (n_samples, n_features)
        y : array of shape (n_samples,)
            Classes. A row whose label is missing joins the pool.
        X_unlabeled : DataFrame, array, UnlabeledRows or None
            The pool, with the columns of X.

        Returns
        -------
        self
        """
        check_parameters(self, self.get_params(deep=False))
        deadline, name = Deadline(self.max_time), type(self).__name__
        table = read_table(
            X, y, X_unlabeled, name, training_only_features=self.training_only_features
        )
        if table.y is None and y is not None:
            raise ValueError(
                f"{name} takes one column of classes, but y has the shape {np.asarray(y).shape}."
            )
        if table.y is None:
            raise ValueError(
                f"{name} requires y to be passed, but the target y is None. "
                "MCLTransformer needs no labels."
            )
        _, classes = encode_classes(table.y, name)
        settings = self._pretraining_settings(table)
        encoder, encoded = pretrain(table, settings, time_to_pretrain(table, deadline))

        features = None
        if self.cv is not None:
            labeled, pool = encoded.labeled.values, encoded.pool.values
            copies = find_copies(table.X, table.pool)
            folds = random_folds(self.cv, Classes.numbered(classes), encoder.net.seed_, copies)
            held_out = [test for _, test in folds.drawn]
            features, _ = cross_fit(encoder, labeled, classes, pool, held_out, settings)
            if self.passthrough == "auto":
                scales = _best_block_scales(features, classes, encoder, table)
                encoder, features = encoder.with_scaled_features(scales), features * scales
        encoder, _ = add_estimates(encoder, table, settings, deadline)
        out_of_fold = None
        if features is not None:
            estimates = encoder.features_of(encoded.labeled.values)[:, features.shape[1] :]
            out_of_fold = OutOfFoldFeatures(table.is_labeled, np.c_[features, estimates])
        seen = SeenRows.fit(table.X, encoder.front_end.unused_columns, len(table.X))
        self._keep(encoder, out_of_fold)
        self._seen = seen
        deadline.warn_if_missed(name, WHY_MIXUP_IS_LATE)
        return self

    @property
    def pseudo_labels_(self) -> pd.Series:
        return self._pseudo_labels()["pseudo_label"]

    @property
    def pseudo_label_confidence_(self) -> pd.Series:
        return self._pseudo_labels()["confidence"]

    def _pseudo_labels(self) -> pd.DataFrame:
        if (frame := self._fitted.pseudo_labels) is None:
            raise AttributeError("Pseudo-labels describe the rows of the fit, so are not saved.")
        return frame

    def _keep(self, encoder: FittedEncoder, out_of_fold: OutOfFoldFeatures | None = None) -> None:
        assert encoder.pseudo_labels is not None
        super()._keep(encoder, out_of_fold)
        self.classes_ = encoder.pseudo_labels["pseudo_label"].cat.categories.to_numpy()

    def _pretraining_settings(self, table: Table) -> PretrainingSettings:
        return replace(
            super()._pretraining_settings(table),
            start=self._start(table),
            mixup=MixupSettings(self.pretraining_steps, self.cv),
        )

    def _start(self, table: Table) -> FittedEncoder | None:
        """Return the encoder inside `pretrained`, if there is one."""
        if self.pretrained is None:
            return None
        start = self.pretrained.estimator if isinstance(self.pretrained, FrozenEstimator) else None
        if not isinstance(start, PretextTransformer):
            raise ValueError(
                f"The 'pretrained' parameter of {table.estimator_name} must be a FrozenEstimator "
                f"of one of this library's transformers that use no labels. Got "
                f"{self.pretrained!r} instead."
            )
        encoder = start._fitted
        if table.schema.names != encoder.schema.names:
            raise ValueError(
                f"X must have the columns that 'pretrained' was fitted on, in their order: "
                f"{list(encoder.schema.names)[:10]}. Got {list(table.schema.names)[:10]}."
            )
        return replace(encoder, front_end=replace(encoder.front_end, schema=table.schema))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _best_block_scales(
    features: np.ndarray, classes: np.ndarray, encoder: FittedEncoder, table: Table
) -> np.ndarray:
    """Return a factor for each out-of-fold feature, which fades the blocks that mislead.

    Three weightings are tried against none: without the supervised embedding, with only the blocks
    that come straight from the columns, and with those restored to the plain columns' scales.
    """
    assert isinstance(encoder.features, TwoStageFeatures)
    kinds, variances = np.array(encoder.features.kinds), features.var(axis=0)
    to_plain = encoder.features.label_free.to_plain_columns(encoder.module.inputs)
    plain = np.pad(to_plain**2, (0, len(kinds) - len(to_plain)))
    plain *= variances.sum() / (plain @ variances or 1)
    weightings = [
        np.where(kinds == "supervised", _FAINT, 1),
        np.where(plain > 0, 1, _FAINT),
        np.where(plain > 0, plain, _FAINT**2),
    ]
    judged = rows_to_judge(table)
    scales = best_feature_scales(features[judged], pd.Series(classes[judged]), weightings)
    return scales.astype(np.float32)
