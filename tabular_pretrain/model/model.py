"""`Model`: what `learn` returns, and all that is needed to predict."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Annotated, Any, NamedTuple, Protocol, Self, cast

import numpy as np
import pandas as pd
import torch
from torch import nn

from ..pretrain.encoder import FittedEncoder
from ..pretrain.layers.inference import in_blocks
from ..support.parts import Key, Part, State
from ..support.slicing import row_blocks
from ..tables.front_end import FrontEnd
from ..tables.rows import Rows
from .attribution import sensitivities, shapley_values
from .evaluation import Evaluation, PoolCoverage
from .imputer import Imputer
from .label_support import LabelSupport
from .missing_cost import MissingCost
from .network import Network, NetworkInputs
from .targets.classes import Classes
from .targets.distribution import Distribution, QuantileFunction, RowFacts
from .targets.quantity import Quantity
from .targets.target import Target
from .typical_rows import TypicalRows
from .word_effects import WordEffects

_ROWS_PER_BLOCK = 4096  # bounds the memory that the network's intermediate results take
_N_REFERENCES = 16  # rows that `explain` compares with; each costs two passes over the columns
_CELLS_TO_PROBE = 32_768  # for the importances; each cell costs one prediction
_FEWEST_ROWS_TO_PROBE = 16
_MOST_ROWS_TO_PROBE = 1024


class Student(Protocol):
    """The part that has learned the labels, which is a fine-tuned net or the teachers' blend."""

    def make_scorer(self) -> nn.Module:
        """Return a copy on the CPU, as the `scorer` of a `Network`."""


class Prediction(NamedTuple):
    """A model's answer for n rows."""

    values: np.ndarray  # (n, n_classes) probabilities, or (n,) quantities
    scores: np.ndarray  # (n, width): the raw scores
    novelty: np.ndarray  # (n, 1): 0 within the label support, and up to 1 outside it
    widening: np.ndarray  # (n,): how many times larger its missing values make a row's error


@dataclass(frozen=True)
class Model(Part, kind="model"):
    """A fitted model, which predicts, gives quantiles and explains. Using it never changes it.

    A table goes through `encoder.front_end` to become `Rows`, through `inputs` to become one
    array, and through `network` to become predictions. The network always runs on the CPU.

    Attributes
    ----------
    encoder : FittedEncoder
        The front end, and the encoder as it was before it learned the labels.
    imputer : Imputer or None
        Estimates missing values. A user's own preprocessor has none.
    student : Student
    word_effects : WordEffects or None
        What single words add to the student's raw scores.
    target : Target
        The classes or the scale of the quantity, without any labels.
    support : LabelSupport or None
        Tells how far a row is from the labelled ones. None if no column is checked.
    label_bias : array or None
        If the labelled rows are no fair sample, how many times commoner each class is among them
        than in the rest of the pool. A novel row's odds are divided by it.
    missing_cost : MissingCost or None
        How much missing values widen a row's interval or set.
    evaluation : Evaluation
        What the held-out rows showed.
    pool_coverage : PoolCoverage
        How much of the pool the labelled rows stand for.
    typical_rows : TypicalRows
        The summary of the fit's rows that explanations compare with.
    teacher_weights : Series
        Each teacher's share in the blend.
    n_pool_rows : int
        The size of the sample of the pool that the teachers and the student drew on.
    training_only_gain : float
        The held-out loss with the training-only columns, divided by that without them.
    """

    encoder: Annotated[FittedEncoder, Key("encoder")]
    imputer: Annotated[Imputer | None, Key("imputer")]
    student: Annotated[Student, Key("student")]
    word_effects: Annotated[WordEffects | None, Key("word_effects")]
    target: Annotated[Target, Key("target")]
    support: Annotated[LabelSupport | None, Key("support")]
    label_bias: Annotated[np.ndarray | None, Key("biased_prior")]
    missing_cost: Annotated[MissingCost | None, Key("missing_cost")]
    evaluation: Annotated[Evaluation, Key("evaluation")]
    pool_coverage: Annotated[PoolCoverage, Key("coverage")]
    typical_rows: Annotated[TypicalRows, Key("typical_rows")]
    teacher_weights: Annotated[pd.Series, Key("teacher_weights")]
    n_pool_rows: Annotated[int, Key("n_pool_rows")]
    training_only_gain: Annotated[float, Key("training_only_gain")] = 1.0

    def __post_init__(self) -> None:
        self.network: Network  # made from the fields, so it is neither saved nor pickled
        network = Network(
            self.encoder.layout,
            self.imputer,
            self.student.make_scorer(),
            None if self.word_effects is None else self.word_effects.offset,
            self.support,
            self.label_bias,
            self.target,
        )
        object.__setattr__(self, "network", network.eval())

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(**cls.attributes_in(state))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, each.name) for each in fields(self))

    @property
    def front_end(self) -> FrontEnd:
        return self.encoder.front_end

    @property
    def inputs(self) -> NetworkInputs:
        """Return the callable that turns `Rows` into the one array that `network` takes."""
        if self.imputer is None:
            return NetworkInputs(self.front_end, self.word_effects)
        return NetworkInputs(self.front_end, self.word_effects, True, self.imputer.handles_texts)

    # Predictions.

    def predict(self, rows: Rows) -> Prediction:
        """Return each row's probabilities or quantity, with its raw scores and uncertainty."""
        blocks = [prediction for prediction, _ in self._predict_in_blocks(rows)]
        return Prediction(*map(np.concatenate, zip(*blocks, strict=True)))

    def is_like_labeled(self, prediction: Prediction) -> np.ndarray:
        """Return which of the predicted rows the held-out scores hold for."""
        is_usual = prediction.widening <= self.pool_coverage.max_widening + 1e-9  # for rounding
        return (prediction.novelty[:, 0] == 0) & is_usual

    def predict_set(self, rows: Rows, coverage: float, per_class: bool) -> np.ndarray:
        """Return a classifier's conformal prediction sets, as bools of shape (n, n_classes)."""
        target, evaluation = cast(Classes, self.target), self.evaluation
        found = self.predict(rows)
        plausibility = found.values * found.widening[:, None]
        if per_class:
            by_class = list(evaluation.conformal_by_class)
            return target.sets_by_class(plausibility, found.novelty, by_class, coverage)
        return target.sets(plausibility, found.novelty, evaluation.conformal, coverage)

    def predict_quantiles(self, rows: Rows, levels: np.ndarray) -> np.ndarray:
        """Return a regressor's quantiles at the ascending levels, of shape (n, n_levels)."""
        return self._apply(self.quantile_function(levels), rows)

    def predict_interval(self, rows: Rows, coverage: float) -> np.ndarray:
        """Return a regressor's conformal prediction intervals, of shape (n, 2)."""
        conformal, scale = self.evaluation.conformal, cast(Quantity, self.target).scale
        conformal.check(coverage, n_sides=2)
        distribution = cast(Distribution, self.evaluation.distribution)
        return self._apply(distribution.interval(coverage, conformal, scale), rows)

    def quantile_function(self, levels: np.ndarray) -> QuantileFunction:
        """Return the function that `predict_quantiles` calls, and that ONNX exports."""
        conformal, scale = self.evaluation.conformal, cast(Quantity, self.target).scale
        conformal.check_level(levels[np.abs(levels - 0.5).argmax()])
        return cast(Distribution, self.evaluation.distribution).quantiles(levels, conformal, scale)

    def _apply(self, function: QuantileFunction, rows: Rows) -> np.ndarray:
        expand, device, blocks = self.encoder.module.inputs, self.encoder.net.device_, []
        for found, values in self._predict_in_blocks(rows):
            units = in_blocks(expand, values.astype(np.float32), device)
            facts = RowFacts.of(units, found.scores, found.novelty, found.widening)
            blocks.append(function(facts).numpy())
        return np.concatenate(blocks)

    def _predict_in_blocks(self, rows: Rows) -> Iterator[tuple[Prediction, np.ndarray]]:
        """Yield the prediction for each block of rows, with the block's imputed values."""
        inputs, width = self.inputs(rows), self.target.width
        widening = np.ones(len(rows))
        if self.missing_cost is not None:
            widening = self.missing_cost.widening(rows.missing)
        for block in row_blocks(len(rows), _ROWS_PER_BLOCK):
            outputs = self._run(self._all_outputs, inputs[block])
            predicted, scores, novelty, values = np.hsplit(outputs, np.cumsum([width, width, 1]))
            predicted = predicted.reshape(-1, *self.target.shape).copy()
            yield Prediction(predicted, scores.copy(), novelty.copy(), widening[block]), values

    def _all_outputs(self, inputs: torch.Tensor) -> torch.Tensor:
        values, scores, novelty, predictions = self.network.outputs(inputs)
        return torch.column_stack([predictions, scores, novelty, values])

    def _run(self, function: Any, inputs: np.ndarray) -> np.ndarray:
        is_float32 = next(self.network.scorer.parameters()).dtype == torch.float32
        return in_blocks(function, inputs, "cpu", pads=is_float32)

    # Explanations.

    def explain(self, rows: Rows, output: int | None = None) -> np.ndarray:
        """Return the Shapley value of each of `Layout.columns` for each row.

        They explain the prediction at position `output`, or by default each row's largest.
        """
        inputs = self.inputs(rows)
        outputs = self._predict_inputs(inputs).argmax(axis=1)
        if output is not None:
            outputs[:] = output
        references = self.typical_rows.rows(_N_REFERENCES)
        return shapley_values(
            self._predict_inputs, inputs, outputs, references, self.inputs.sources
        )

    def baseline(self) -> np.ndarray:
        """Return the mean prediction for the rows that `explain` compares with, shape (width,)."""
        return self._predict_inputs(self.typical_rows.rows(_N_REFERENCES)).mean(axis=0)

    def importances(self) -> np.ndarray:
        """Return each of `Layout.columns`' share of how far the predictions move with it."""
        n_rows = _CELLS_TO_PROBE // len(self.encoder.layout.columns)
        probed = self.typical_rows.rows(
            min(max(n_rows, _FEWEST_ROWS_TO_PROBE), _MOST_ROWS_TO_PROBE)
        )
        moves = sensitivities(self._predict_inputs, probed, self.inputs.sources)
        return moves / (moves.sum() or 1)

    def _predict_inputs(self, inputs: np.ndarray) -> np.ndarray:
        """Return the predictions, of shape (n, width), for an array that `inputs` could give."""
        return self._run(lambda block: torch.column_stack([self.network(block)]), inputs)
