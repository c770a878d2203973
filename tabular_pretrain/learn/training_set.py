"""What every teacher is given: the labelled rows, a sample of the pool, and the folds."""

import copy
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import torch

from ..model.imputer import Imputer
from ..model.sample_test import row_counters
from ..model.targets.target import Target
from ..model.word_effects import Words
from ..pretrain.encoder import FittedEncoder
from ..pretrain.encoding import EncodedTable
from ..pretrain.layers.devices import resolve_device
from ..pretrain.layers.estimates import Estimates
from ..pretrain.layers.inputs import InputEncoding
from ..pretrain.mixup import cross_fit
from ..pretrain.nets.contrastive_mixup import ContrastiveMixupNet
from ..pretrain.training_only import fit_estimates, make_examples
from ..support.deadline import Deadline
from ..support.slicing import shuffled
from ..support.threads import Result, at_most_threads, side_by_side
from ..tables.rows import Rows, concatenate
from ..tables.table import Table
from .budget import Budget
from .folds import Folds, random_folds
from .imputation import fit_imputer
from .settings import Settings

_MOST_ROWS_TO_PRECOMPUTE = 10_000  # with more labels, each teacher computes those of its sample
_FEWEST_ROWS_FOR_THREADS = 5000  # below, the threads of numpy and torch only hinder each other


@dataclass(frozen=True)
class FeatureRows(Rows):
    """Rows together with the wider forms that teachers read, each computed when first asked for.

    `has_words` is False for the rows that the student learns on. The student sees a text only as
    a few components, so the teachers must answer for it without the single words.

    `origins` is given for the transfer set. For each row, it numbers the real row that it is, or
    was invented near. The training rows have their own positions, and the pool's rows higher ones.
    """

    encoder: FittedEncoder
    inputs: InputEncoding  # the encoder's, on the CPU
    has_words: bool = True
    origins: np.ndarray | None = None

    @classmethod
    def from_rows(cls, rows: Rows, encoder: FittedEncoder, has_words: bool = True) -> "FeatureRows":
        inputs = copy.deepcopy(encoder.module.inputs).cpu()
        return cls(rows.frame, rows.values, rows.missing, encoder, inputs, has_words)

    def __getitem__(self, positions: np.ndarray | slice) -> "FeatureRows":
        cells = self.frame.iloc[positions], self.values[positions], self.missing[positions]
        origins = None if self.origins is None else self.origins[positions]
        rows = FeatureRows(*cells, self.encoder, self.inputs, self.has_words, origins)
        if "features" in vars(self):
            vars(rows)["features"] = self.features[positions]
        if "words" in vars(self):
            vars(rows)["words"] = tuple(each[positions] for each in self.words)
        return rows

    def precomputed(self, features: np.ndarray | None = None) -> "FeatureRows":
        """Compute the features and the words now, so that every slice shares them."""
        vars(self)["features"] = self.features if features is None else features
        vars(self)["words"] = self.words
        return self

    @cached_property
    def features(self) -> np.ndarray:
        """Return the transformer's features, which suit a linear model."""
        return self.encoder.features_of(self.values)

    @cached_property
    def units(self) -> torch.Tensor:
        """Return the network's inputs: the numbers, their bins and the one-hot levels."""
        return self.inputs(torch.tensor(self.values))

    @cached_property
    def plain(self) -> np.ndarray:
        """Return the numbers and the one-hot levels, which suit trees."""
        return self.units[:, ~self.inputs.is_bin].numpy()

    @cached_property
    def words(self) -> Words:
        """Return the n-grams of each text column as a sparse matrix."""
        reader = self.encoder.front_end.text_reader
        return reader.words(self.frame) if reader and self.has_words else ()


@dataclass(frozen=True)
class TrainingSet:
    """The data that the teachers learn from.

    Attributes
    ----------
    labeled : FeatureRows
        First the rows to train on, and then those of X_val.
    pool : FeatureRows
        A sample of the pool, in random order.
    target : Target
        The labels of `labeled`.
    imputer : Imputer or None
        What has imputed the missing numbers of both.
    estimates : Estimates or None
        What estimates the training-only columns, if there are any that can be estimated.
    fold_nets : list of ContrastiveMixupNet
        If the encoder has learned the labels, the nets that were trained without each fold.
    row_counters : list of str
        The columns that only number the rows, in which the labelled ones may differ from the pool.
    max_rows : int
        The most labelled rows that there is time to fit one model on.
    deadline : Deadline
        When all the teachers should be fitted.
    device : str
        Where a teacher that can use a GPU runs.
    """

    labeled: FeatureRows
    pool: FeatureRows
    target: Target
    folds: Folds
    seed: int
    imputer: Imputer | None = None
    estimates: Estimates | None = None
    fold_nets: list[ContrastiveMixupNet] = field(default_factory=list)
    row_counters: list[str] = field(default_factory=list)
    max_rows: int = sys.maxsize
    deadline: Deadline = field(default_factory=Deadline)
    device: str = "cpu"
    verbose: int = 0

    @property
    def encoder(self) -> FittedEncoder:
        return self.labeled.encoder

    @property
    def weights(self) -> np.ndarray:
        return self.folds.weights

    @property
    def train(self) -> np.ndarray:
        """Return the positions that a final model is trained on."""
        return np.arange(self.folds.n_train)

    @property
    def prior(self) -> np.ndarray:
        """Return the weighted mean of the training rows' soft labels, of shape (width,)."""
        return np.average(self.target.soft_labels[self.train], 0, self.weights[self.train])

    @property
    def n_plain_columns(self) -> int:
        """Return the width of `FeatureRows.plain`."""
        return int((~self.labeled.inputs.is_bin).sum())

    def side_by_side(self, jobs: Sequence[Callable[[], Result]]) -> list[Result]:
        """Run jobs on the threads that torch is allowed. With many rows, each job uses all."""
        n_threads = torch.get_num_threads() if self.folds.n_train < _FEWEST_ROWS_FOR_THREADS else 1
        with self.limited_threads():
            return side_by_side(jobs, n_threads)

    def limited_threads(self) -> AbstractContextManager[object]:
        """Return a context in which each model of few rows keeps to one thread."""
        return at_most_threads(1 if self.folds.n_train < _FEWEST_ROWS_FOR_THREADS else None)

    def sample(self, positions: np.ndarray, n_rows: int = sys.maxsize) -> np.ndarray:
        """Return at most `n_rows` of the positions, or as many as there is time for.

        One row of each class that the sample would miss is added.
        """
        if len(positions) <= (n_rows := min(n_rows, self.max_rows)):
            return positions
        order = np.random.default_rng(self.seed).permutation(positions)
        return np.union1d(order[:n_rows], order[self.target[order].essential_rows()])


def make_training_set(
    encoder: FittedEncoder, encoded: EncodedTable, folds: Folds, settings: Settings, budget: Budget
) -> TrainingSet:
    """Sample the pool, impute missing numbers, and compute the labelled rows' features.

    `encoder` and `encoded` are what `pretrain` returned. The result is all that a teacher reads.
    """
    table, front_end, labeled = encoded.table, encoded.front_end, encoded.labeled
    n_rows = len(table.X) + len(table.pool) + table.n_unread_rows
    pool = encoded.pool[shuffled(len(encoded.pool), budget.n_transfer_rows)]
    imputer = None
    if front_end.is_built_in:
        soft_labels = folds.target.soft_labels[: len(labeled)]
        checkpoint = (settings.student or settings.pretraining).checkpoint
        imputer = fit_imputer(labeled, soft_labels, pool, encoder, budget, checkpoint)
    if table.X_val is not None:
        labeled = concatenate([labeled, front_end.encode(table.X_val)])
    if imputer is not None:
        labeled, pool = imputer.impute(labeled), imputer.impute(pool)

    if settings.student is not None:
        encoder = encoder.for_a_linear_model(np.r_[labeled.values[: folds.n_train], pool.values])
    rows, fold_nets = FeatureRows.from_rows(labeled, encoder), list[ContrastiveMixupNet]()
    if settings.pretraining.mixup is not None:
        features, fold_nets = _out_of_fold_features(rows, encoded.pool, folds, settings)
        rows = rows.precomputed(features)
    elif len(rows) <= _MOST_ROWS_TO_PRECOMPUTE:
        rows = rows.precomputed()
    return TrainingSet(
        labeled=rows,
        pool=FeatureRows.from_rows(pool, encoder),
        target=folds.target,
        folds=folds,
        seed=settings.seed,
        imputer=imputer,
        fold_nets=fold_nets,
        row_counters=row_counters([table.X, pool.frame], n_rows),
        max_rows=budget.n_teacher_rows,
        device=resolve_device(settings.student.device) if settings.student else "cpu",
        verbose=settings.verbose,
    )


def with_estimates(
    data: TrainingSet, table: Table, settings: Settings, budget: Budget
) -> TrainingSet:
    """Learn to estimate any training-only columns, from rows that no fold holds out."""
    if table.training_only is None or not data.folds.splits:  # only held-out rows can judge them
        return data
    deadline, impute = budget.for_estimates(), data.imputer.impute if data.imputer else None
    examples = make_examples(
        table.training_only, data.encoder, settings.pretraining, deadline, impute
    )
    return replace(data, estimates=fit_estimates(examples, deadline)[0])


def _out_of_fold_features(
    labeled: FeatureRows, pool: Rows, folds: Folds, settings: Settings
) -> tuple[np.ndarray, list[ContrastiveMixupNet]]:
    """Return features that have not seen their row's label, from an encoder that has learned it.

    The folds are drawn as the teachers' are, so they are the same ones if they are equally many.
    """
    assert settings.pretraining.mixup is not None
    n_train, n_folds = folds.n_train, settings.pretraining.mixup.cv
    target, held_out = folds.target[:n_train], []
    if n_folds is not None:
        inner = random_folds(n_folds, target, settings.seed, folds.inner_groups)
        held_out = [test for _, test in inner.drawn]
    features, nets = cross_fit(
        labeled.encoder,
        labeled.values[:n_train],
        target.y,
        pool.values,
        held_out,
        settings.pretraining,
    )
    return np.r_[features, labeled[n_train:].features], nets
