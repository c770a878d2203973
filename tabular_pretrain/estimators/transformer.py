"""What every transformer does around its net."""

import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Annotated, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..io.parquet import write_features
from ..model.served import Applied, ServedModel
from ..pretrain.checkpoint_folder import claim_folder, draw_seed
from ..pretrain.encoder import FittedEncoder
from ..pretrain.encoding import EncodedRows, ReadingSettings
from ..pretrain.fitting import Net, fit_net
from ..pretrain.layers.devices import resolve_device
from ..pretrain.nets.encoder_net import AUTO_MAX_STEPS
from ..pretrain.nets.pretraining import PretrainingNet
from ..support.deadline import Deadline
from ..support.parameters import Rule, check_parameters
from ..support.parts import Key
from ..support.types import Cache, FilePath, TableLike, Vector
from ..tables.layout import Layout
from ..tables.parquet.files import ParquetFiles
from ..tables.parquet.pool import ParquetStream
from ..tables.pool import CELLS_PER_SECOND
from ..tables.table import Table
from ..tables.text_budget import WHY_AN_ENCODER_IS_LATE, TextBudget
from ..tables.unlabeled import PoolLike, UnlabeledRows
from .base import SavableEstimator
from .emphasis import best_emphasis, rows_to_judge
from .fine_tuned import FineTuned
from .onnx import OnnxMixin
from .parameters import TrainingParameters

_TEXTS_SHARE_OF_TIME = 0.5  # reading and training then get as long
_ROWS_ALWAYS_READ = 256_000  # what the default steps show
_MOST_ROWS_WITH_TIME = 1_000_000  # for memory

Trainer = Callable[[PretrainingNet, np.ndarray, ParquetStream | None], PretrainingNet]


class PretrainingTransformer(TransformerMixin, OnnxMixin, SavableEstimator, TrainingParameters):
    """Front end, net and output features. A subclass names its net and adds its own parameters."""

    __metadata_request__fit: ClassVar = {"X_unlabeled": True}
    _net_class: ClassVar[type[PretrainingNet]]
    _encoder: Annotated[FittedEncoder, Key("encoder")]
    n_features_in_: Annotated[int, Key("n_features_in")]
    feature_names_in_: Annotated[np.ndarray, Key("feature_names_in")]

    @property
    def own_rules(self) -> Mapping[str, Rule]:
        return self._net_class.own_rules

    def fit(
        self, X: PoolLike, y: Vector | None = None, X_unlabeled: PoolLike | None = None
    ) -> Self:
        """Pretrain the encoder."""
        self._read_and_fit(X, y, X_unlabeled)
        return self

    def fit_transform(
        self,
        X: TableLike,
        y: Vector | None = None,
        X_unlabeled: PoolLike | None = None,
        **others: object,
    ) -> np.ndarray:
        """Fit, and return the features of X. The parameters are those of `fit`."""
        methods = type(self).fit, type(self).transform
        is_overridden = not all(each.__module__.startswith("tabular_pretrain.") for each in methods)
        if is_overridden or others or isinstance(X, UnlabeledRows):
            pool = {} if X_unlabeled is None else {"X_unlabeled": X_unlabeled}
            return self.fit(X, y, **pool, **others).transform(X)
        return self._features_in_order(*self._read_and_fit(X, y, X_unlabeled))

    def _read_and_fit(
        self, X: PoolLike, y: Vector | None, X_unlabeled: PoolLike | None
    ) -> tuple[Table, EncodedRows]:
        deadline = self._start_clock()
        given = Table.read(X, y, X_unlabeled, type(self).__name__)
        rows = self.fit_rows(given)
        self._suit_a_plain_head(given, rows)
        if self.text_encoder is not None:
            deadline.tell_if_missed(given.estimator_name, WHY_AN_ENCODER_IS_LATE)
        return given, rows

    def _start_clock(self) -> Deadline:
        check_parameters(self, self.get_params(deep=False))
        return Deadline(self.max_time)

    def _suit_a_plain_head(self, given: Table, rows: EncodedRows) -> None:
        if self.passthrough == "auto" and given.y is not None:
            encoder, judged = self.fitted_encoder_, rows_to_judge(rows)
            features = encoder.features_of(rows.labeled[judged])
            self._keep(encoder.emphasizing(best_emphasis(features, given.y.iloc[judged])))

    def _features_in_order(
        self, given: Table, rows: EncodedRows, of_labeled: np.ndarray | None = None
    ) -> np.ndarray:
        """For each row of X as it was passed."""
        compact = np.empty((len(given.is_labeled), rows.labeled.shape[1]), np.float32)
        labeled, unlabeled = rows.labeled, slice(len(compact) - len(given.X))
        if rows.given.X is not given.X:
            labeled = rows.front_end.encode(given.X)
        compact[given.is_labeled] = labeled
        if rows.given.pool is given.pool:
            compact[~given.is_labeled] = rows.pool[unlabeled]
        else:
            compact[~given.is_labeled] = rows.front_end.encode(given.pool.frame.iloc[unlabeled])
        features = self.fitted_encoder_.features_of(compact)
        if of_labeled is not None:
            features[given.is_labeled] = of_labeled
        return features

    def fit_rows(self, given: Table, train: Trainer | None = None) -> EncodedRows:
        """`fit`, for the library's other parts. `train` may fit the net in other processes."""
        claim_folder(self, given.X, given.pool.frame)
        n_steps = AUTO_MAX_STEPS if isinstance(self.max_steps, str) else self.max_steps
        encoded, max_time = self._read_rows(given, n_steps * self.batch_size)
        front_end, rows, given = encoded.front_end, encoded.label_free, encoded.given
        net = (train or partial(self._fit_net, "pretraining"))(
            self._make_net(front_end.layout, max_time),
            rows,
            given.pool.stream(front_end, len(rows)),
        )
        features = net.make_features(rows, self.passthrough)
        n_rows = encoded.n_rows + given.pool.n_rows_on_disk
        self._keep(FittedEncoder(front_end, net, features, n_rows))
        return encoded

    def _read_rows(self, given: Table, n_shown: int | None) -> tuple[EncodedRows, float | None]:
        """And the seconds that are left for training. Of the front end, only text takes some."""
        deadline, device = Deadline(self.max_time), str(resolve_device(self.device))
        if n_shown is not None:
            n_rows = max(n_shown, _ROWS_ALWAYS_READ)
            if self.max_time is not None and self.max_steps == "auto":
                per_second = CELLS_PER_SECOND / given.X.shape[1]
                n_rows = deadline.affordable(per_second, n_rows, _MOST_ROWS_WITH_TIME)
            given = given.with_at_most(n_rows)
        for_text = deadline.share(_TEXTS_SHARE_OF_TIME)
        budget = TextBudget(self.text_encoder, n_shown, for_text, device, bool(self.verbose))
        settings = self.preprocessor, self.categorical_features, self.text_features
        encoded = EncodedRows.fit(given, ReadingSettings(*settings, budget, self._memory))
        if self.max_time is None or not encoded.front_end.text_reader:
            return encoded, self.max_time
        return encoded, max(deadline.seconds_left, 0.5 * (1 - _TEXTS_SHARE_OF_TIME) * self.max_time)

    def held_out_features(self, rows: EncodedRows, groups: np.ndarray | None) -> np.ndarray | None:
        """If the method uses labels, features of the labelled rows that have not seen their own."""
        return None

    def _make_net(self, layout: Layout, max_time: float | None) -> PretrainingNet:
        accepted = inspect.signature(self._net_class).parameters
        parameters = {name: getattr(self, name) for name in accepted if hasattr(self, name)}
        parameters |= {"max_time": max_time, "random_state": draw_seed(self)}
        return self._net_class(layout=layout, **parameters)

    def _fit_net(
        self,
        stage: str,
        net: Net,
        rows: np.ndarray,
        stream: ParquetStream | None = None,
        y: np.ndarray | None = None,
    ) -> Net:
        return fit_net(net, rows, y, stream, self._memory, self.checkpoint, stage)

    @property
    def _memory(self) -> Cache | None:
        """An unseeded fit never comes again, so storing it would only fill the disk."""
        return None if self.random_state is None else self.memory

    def _keep(self, encoder: FittedEncoder) -> None:
        """Set the fitted state at once, so that an interrupted fit leaves the old one whole."""
        self._encoder, self.n_features_in_ = encoder, len(encoder.schema.names)
        if encoder.schema.has_text_names:
            self.feature_names_in_ = np.array(encoder.schema.names, dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_

    @property
    def fitted_encoder_(self) -> FittedEncoder:
        check_is_fitted(self)
        return self._encoder

    @property
    def preprocessor_(self) -> BaseEstimator:
        return self.fitted_encoder_.front_end.transformer

    @property
    def layout_(self) -> Layout:
        return self.fitted_encoder_.layout

    @property
    def net_(self) -> PretrainingNet:
        return self.fitted_encoder_.net

    @property
    def n_steps_(self) -> int:
        return self.net_.n_steps_

    @property
    def n_pretraining_rows_(self) -> int:
        return self.fitted_encoder_.n_rows

    @property
    def unused_columns_(self) -> list[str]:
        return self.fitted_encoder_.front_end.unused_columns

    @property
    def column_report_(self) -> pd.DataFrame:
        return self.fitted_encoder_.front_end.report

    def transform(self, X: TableLike) -> np.ndarray:
        """Return the features of each row.

        Parameters
        ----------
        X : DataFrame or array of shape (n_samples, n_features), a dict or a list of dicts

        Returns
        -------
        float32 array of shape (n_samples, n_features_out)
        """
        return self.fitted_encoder_.transform(X, type(self).__name__)

    def _served(self) -> ServedModel:
        encoder = self.fitted_encoder_
        if isinstance(encoder.fine_tuned, FineTuned):
            return encoder.fine_tuned.served(encoder)
        return ServedModel(encoder.front_end, Applied(encoder.features, encoder.module), "features")

    def check_rows(self, X: TableLike) -> pd.DataFrame:
        """Find the cells that are unlike those of the fit, in one row or in many.

        These are a level that the fit did not see, a number well outside its range or of a new
        sign, a gap in a column that had none, and whatever `transform` would refuse or warn of.

        Parameters
        ----------
        X : DataFrame or array of shape (n_samples, n_features), a dict or a list of dicts

        Returns
        -------
        DataFrame of bool, with the columns and index of X
        """
        return self.fitted_encoder_.front_end.check_rows(X, type(self).__name__)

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
        files, estimator_name = ParquetFiles.of(source), type(self).__name__
        write_features(self.fitted_encoder_, estimator_name, files, destination, keep, verbose)

    def get_feature_names_out(self, input_features: Iterable[object] | None = None) -> np.ndarray:
        """Return a name for each output column.

        Parameters
        ----------
        input_features : list of str, or None
            Checked against the columns of the fit.

        Returns
        -------
        ndarray of str
        """
        return np.array(self.fitted_encoder_.feature_names(input_features), dtype=object)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
