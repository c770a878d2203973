"""What every transformer does around `pretrain`."""

import copy
import inspect
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import check_is_fitted

from ..io.parquet import write_features
from ..pretrain.checkpoint_folder import claim_folder, draw_seed
from ..pretrain.encoder import FittedEncoder
from ..pretrain.nets.pretraining import PretrainingNet
from ..pretrain.settings import PretrainingSettings
from ..support.parameters import Rule
from ..support.parts import Key
from ..support.types import FilePath, TableLike, Vector
from ..tables.layout import Layout
from ..tables.parquet.files import ParquetFiles
from ..tables.table import Table
from ..tables.unlabeled import PoolLike, UnlabeledRows
from .base import Estimator
from .parameters import TrainingParameters


class OutOfFoldFeatures(NamedTuple):
    """The last features of the labelled rows of a fit, by models that never saw their labels."""

    is_labeled: np.ndarray  # for each row of X
    values: np.ndarray  # (n_labeled, how many of the last features have learned from labels)


class PretrainingTransformer(TransformerMixin, Estimator, TrainingParameters):
    """A subclass names its net, adds that net's parameters, and gives `fit`.

    Its `fit` ends by calling `_keep`, so that an interrupted fit leaves the last one whole.
    """

    _net_class: ClassVar[type[PretrainingNet]]
    _encoder: Annotated[FittedEncoder, Key("encoder")]
    # What `fit` leaves for `fit_transform`. It says much about each label, so it is never saved.
    _out_of_fold: Annotated[OutOfFoldFeatures | None, Key(None)] = None
    _is_transforming_the_fit = False

    def fit_transform(
        self,
        X: TableLike,
        y: Vector | None = None,
        X_unlabeled: PoolLike | None = None,
        **others: Any,
    ) -> np.ndarray:
        """Fit, and return the features of X. The parameters are those of `fit`.

        If the transformer learns from labels, this differs from `fit(X, y).transform(X)`, as it
        does in `TargetEncoder`. Each labelled row's features then come from models that never saw
        its label. Fit your own model on these, as a Pipeline does.

        Returns
        -------
        float32 array of shape (n_samples, n_features_out)
        """
        pool = {} if X_unlabeled is None else {"X_unlabeled": X_unlabeled}
        self.fit(X, y, **pool, **others)
        # The rows are read again by `transform`, since a subclass may have extended it, and the fit
        # may have sampled them. Only this copy puts the out-of-fold features in their places.
        twin = copy.copy(self)
        twin._out_of_fold, twin._is_transforming_the_fit = self._out_of_fold, True
        return twin.transform(X)

    def transform(self, X: TableLike) -> np.ndarray:
        """Return the features of each row.

        Parameters
        ----------
        X : DataFrame or array of shape (n_samples, n_features), a dict or a list of dicts

        Returns
        -------
        float32 array of shape (n_samples, n_features_out)
        """
        features = self._fitted.transform(X, type(self).__name__)
        if self._is_transforming_the_fit and self._out_of_fold is not None:
            is_labeled, values = self._out_of_fold
            features[is_labeled, -values.shape[1] :] = values
        return features

    def transform_parquet(
        self,
        source: FilePath | UnlabeledRows,
        destination: FilePath,
        *,
        keep: str | Sequence[str] = (),
        verbose: bool = True,
    ) -> None:
        """Write the features of every row of `source`, in order and in bounded memory.

        Parameters
        ----------
        source : str, path or UnlabeledRows of one
            A Parquet file, or a folder of them.
        destination : str or path
            The Parquet file to write, with a float32 column for each of `get_feature_names_out`.
            It appears, or replaces an older one, only once it is whole.
        keep : str or list of str
            Columns of `source`, such as keys, to copy in front of the features.
        verbose : bool
            Whether to show a progress bar.
        """
        files = ParquetFiles.from_pool(source)
        write_features(self._fitted, type(self).__name__, files, destination, keep, verbose)

    def get_feature_names_out(self, input_features: Iterable[object] | None = None) -> np.ndarray:
        """Return a name for each output column.

        Parameters
        ----------
        input_features : list of str, or None
            They are checked against the columns of the fit.

        Returns
        -------
        ndarray of str
        """
        return np.array(self._fitted.feature_names(input_features), dtype=object)

    @property
    def preprocessor_(self) -> BaseEstimator:
        return self._front_end.transformer

    @property
    def layout_(self) -> Layout:
        return self._front_end.layout

    @property
    def unused_columns_(self) -> list[str]:
        return self._front_end.unused_columns

    @property
    def net_(self) -> PretrainingNet:
        return self._fitted.net

    @property
    def n_steps_(self) -> int:
        return self.net_.n_steps_

    @property
    def n_pretraining_rows_(self) -> int:
        return self._fitted.n_rows

    @property
    def own_rules(self) -> Mapping[str, Rule]:
        return self._net_class.own_rules

    @property
    def _is_fitted(self) -> bool:
        return "_encoder" in vars(self)

    @property
    def _fitted(self) -> FittedEncoder:
        check_is_fitted(self)
        return self._encoder

    def _keep(self, encoder: FittedEncoder, out_of_fold: OutOfFoldFeatures | None = None) -> None:
        self._encoder, self._out_of_fold = encoder, out_of_fold

    def _pretraining_settings(self, table: Table) -> PretrainingSettings:
        """Return the parameters as `pretrain` takes them, and claim any checkpoint folder."""
        uses_labels = get_tags(self).target_tags.required
        claim_folder(
            self, table.X, table.pool, *[table.y] * uses_labels, *table.training_only_frames
        )
        accepted = inspect.signature(self._net_class).parameters
        parameters = {name: getattr(self, name) for name in accepted if hasattr(self, name)}
        parameters["random_state"] = draw_seed(self)
        return PretrainingSettings(
            net=self._net_class(**parameters),
            passthrough=self.passthrough,
            preprocessor=self.preprocessor,
            categorical_features=self.categorical_features,
            text_features=self.text_features,
            text_encoder=self.text_encoder,
            # A fit without a seed never comes again, so storing it would only fill the disk.
            memory=None if self.random_state is None else self.memory,
            checkpoint=self.checkpoint,
        )

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: each for name, each in super().__getstate__().items() if name != "_out_of_fold"
        }

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def frozen_encoder(parameter: object) -> FittedEncoder | None:
    """Return the encoder of a parameter that is a frozen transformer of ours, or else None."""
    inner = parameter.estimator if isinstance(parameter, FrozenEstimator) else None
    return inner._fitted if isinstance(inner, PretrainingTransformer) else None
