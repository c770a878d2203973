"""Fine-tuning an encoder to give its teachers' scores."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Annotated, Any, Self, cast

import numpy as np
import torch
from sklearn.linear_model import Ridge
from torch import Tensor, nn

from ..model.student import StudentHead
from ..model.targets.target import Target
from ..pretrain.layers.encoder import MLP
from ..pretrain.layers.inference import in_blocks, in_float64
from ..pretrain.layers.masks import corrupted_inputs, independent_masks
from ..pretrain.nets.batches import draw_positions, placed, take_batches
from ..pretrain.nets.encoder_net import EncoderNet
from ..pretrain.nets.loop import MIN_ROWS_TO_HOLD_OUT
from ..pretrain.nets.schedule import StepSchedule
from ..support.parts import Key
from ..support.slicing import row_blocks
from ..support.types import TableLike
from .cuts import find_cuts
from .views import Masks

_SCALE_SPEED = 3.0  # the columns' scales learn this much faster than the weights
_FEWEST_TO_CORRUPT = 128  # columns; in a narrower table, the others do not give a wrong one away
_PENALTY_PER_ROW = 1e-3  # weak, since the teachers' answers hold no noise


@dataclass(kw_only=True, repr=False, eq=False)
class StudentNet(EncoderNet, kind="student_net"):
    """`y` holds the teachers' means, (n, width), and then which columns are hidden."""

    stage = "fine-tuning"
    computed_parameters = ("target", "tol", "views")

    target: Annotated[Target | None, Key(None)] = None  # its estimator saves it
    # X and y side by side, of rows with further cells hidden. They make up half of each batch.
    views: Annotated[np.ndarray | None, Key(None)] = None
    masks: Annotated[Masks | None, Key(None)] = None
    n_cuts: int = 0  # the most thresholds to give it, at which the means jump
    tol: float = 0.0
    least_steps: int | None = None  # from these on, the steps follow need; see `StepSchedule`

    mean_target_: Annotated[np.ndarray, Key("mean_target")] = field(init=False)

    def holds_out(self, n_rows: int) -> bool:
        return self.least_steps is not None and n_rows >= MIN_ROWS_TO_HOLD_OUT

    def make_schedule(self, rows: np.ndarray, y: np.ndarray | None) -> StepSchedule:
        tol = None if self.least_steps is None else self.tol
        return StepSchedule(self.n_steps_for(rows, y), self.max_time, tol, self.least_steps or 0)

    def initialize(self, X: TableLike | None = None, y: np.ndarray | None = None) -> Self:
        assert self.target is not None
        self._examples = np.asarray(X), np.asarray(y)[:, : self.target.width]
        self.mean_target_ = self._examples[1].mean(axis=0)
        try:
            return super().initialize(X, y)
        finally:
            del self._examples

    def make_heads(self) -> nn.ModuleDict:
        assert self.target is not None
        (rows, means), cuts = self._examples, None
        if self.n_cuts and self.module_.inputs.n_values:
            scores = self.target.contrasts(self.target.scores_of(means))
            cuts = find_cuts(self.module_.inputs, rows, scores, self.n_cuts)
        head = StudentHead(self.module_, torch.tensor(self._sample[:5000]), self.target.width, cuts)
        prior = self.target.scores_of(self.mean_target_, floor=1e-6 * self.target.width)
        head.output.bias.data.copy_(torch.tensor(prior))
        return nn.ModuleDict({"student": head})

    def parameter_groups(self) -> list[dict[str, Any]]:
        head = cast(StudentHead, self.heads_["student"])
        speed = _SCALE_SPEED * min(1, 64 / head.log_scales.numel()) ** 0.5
        weights = [each for each in head.parameters() if each is not head.log_scales]
        return [
            {"params": [*self.module_.parameters(), *weights]},
            {"params": [head.log_scales], "lr": speed * self.learning_rate},
        ]

    def get_split_datasets(
        self, X: np.ndarray, y: np.ndarray | None = None
    ) -> tuple[Tensor, Tensor | None]:
        return super().get_split_datasets(np.hstack([X, np.asarray(y)], dtype=np.float32))

    def training_batches(self, dataset: Tensor, n_batches: int) -> Iterator[Tensor]:
        batches = super().training_batches(dataset, n_batches)
        if self.views is None:
            yield from batches
            return
        views = placed(self.views, self.device_)
        n_each = min(int(self.batch_size), len(dataset)) // 2
        positions = draw_positions(len(views), n_each, n_batches, views.device)
        for batch, masked in zip(
            batches, take_batches(views, positions, self.device_), strict=True
        ):
            batch[: 2 * len(masked) : 2] = masked
            yield batch

    def batch_loss(self, batch: Tensor, training: bool) -> Tensor:
        assert self.target is not None
        inputs, n_slots = self.module_.inputs, self.n_features_in_
        rows, means, hidden = batch.tensor_split([n_slots, n_slots + self.target.width], dim=1)
        units, corrupted = inputs(rows), None
        is_wide = self.target.is_categorical and inputs.n_columns >= _FEWEST_TO_CORRUPT
        if training and is_wide and (masks := self.masks):
            # Among many columns a class survives some wrong ones, which the teachers never learn.
            half = rows[: -(-len(rows) // 2)]
            chance = masks.share_hidden * min(1, inputs.n_columns / 256)
            wrong = independent_masks(len(half), inputs.n_columns, chance, units)
            views = corrupted_inputs(inputs, half, wrong, masks.corruption, masks.noise_scale)
            corrupted = torch.cat([views, units[len(half) :]])
        scores = self.heads_["student"](self.module_, units, hidden, corrupted)
        return self.target.student_loss(scores, means)

    @torch.no_grad()
    def solve_output_layer(self, X: np.ndarray, y: np.ndarray) -> None:
        """By ridge regression, if that beats what the steps have reached.

        It takes as long as a few dozen steps, and copies a linear teacher as hundreds would.
        """
        assert self.target is not None
        head, encoder = cast(StudentHead, self.heads_["student"]).eval(), self.module_.eval()
        y, hidden = y[:, : self.target.width], self._to_device(y[:, self.target.width :])
        units, means = encoder.inputs(self._to_device(X)), self._to_device(y)
        blocks = ((head.blocks(encoder, units, hidden) - head.center) * head.scale).cpu().numpy()
        ridge = Ridge(_PENALTY_PER_ROW * len(X)).fit(blocks, self.target.scores_of(y))
        solved = self._to_device(ridge.predict(blocks).reshape(y.shape))
        reached = head(encoder, units, hidden)
        losses = [self.target.student_loss(each, means) for each in (solved, reached)]
        if losses[0] < losses[1]:
            head.output.weight.copy_(self._to_device(ridge.coef_))
            head.output.bias.copy_(self._to_device(np.ravel(ridge.intercept_)))

    def decision_function(self, X: np.ndarray, hidden: np.ndarray | None = None) -> np.ndarray:
        head, encoder = self.heads_["student"], self.module_
        # In float32, the last digit of a narrow product varies with a row's place in its batch.
        if is_exact := self.device_ == "cpu" and isinstance(encoder.encoder, MLP):
            head, encoder = in_float64(head), in_float64(encoder)
        else:
            head, encoder = head.eval(), encoder.eval()
        dtype = torch.float64 if is_exact else torch.float32

        def scores(numbers: Tensor) -> Tensor:
            rows, hidden = numbers.to(dtype).tensor_split([X.shape[1]], dim=1)
            return head(encoder, encoder.inputs(rows), hidden)

        if hidden is None:
            hidden = np.zeros((len(X), encoder.inputs.n_columns), bool)
        blocks = (np.c_[X[block], hidden[block]] for block in row_blocks(max(len(X), 1)))
        return np.vstack([in_blocks(scores, x, self.device_, pads=not is_exact) for x in blocks])
