"""Fine-tuning an encoder to give its teachers' scores."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Self, cast

import numpy as np
import torch
from sklearn.linear_model import Ridge
from torch import Tensor, nn

from ..modules.corruptions import corrupted_inputs
from ..modules.encoder import MLP
from ..modules.inference import in_blocks, in_float64
from ..modules.masks import independent_masks
from ..modules.student import StudentHead
from ..nets.budget import Budget
from ..nets.encoder_net import EncoderNet
from ..nets.loop import MIN_ROWS_TO_HOLD_OUT
from ..saving.parts import Key
from ..support.types import Table
from ..targets.target import Target
from .cuts import find_cuts

_SCALE_SPEED = 3.0  # the columns' scales learn this much faster than the weights
_MASK_PROBABILITY, _FEWEST_TO_MASK = 0.3, 128  # a narrower table cannot spare a column
_PENALTY_PER_ROW = 1e-3  # weak, since the teachers' answers hold no noise


@dataclass(kw_only=True, repr=False, eq=False)
class StudentNet(EncoderNet, kind="student_net"):
    """`y` holds the teachers' means, (n, width)."""

    stage = "fine-tuning"
    computed_parameters = ("target", "tol")

    target: Annotated[Target | None, Key(None)] = None  # its estimator saves it
    n_cuts: int = 0  # the most thresholds to give it, at which the means jump
    tol: float = 0.0
    least_steps: int | None = None  # from these on, the steps follow need; see `Budget`

    mean_target_: Annotated[np.ndarray, Key("mean_target")] = field(init=False)

    def holds_out(self, n_rows: int) -> bool:
        return self.least_steps is not None and n_rows >= MIN_ROWS_TO_HOLD_OUT

    def make_budget(self, rows: np.ndarray, y: np.ndarray | None) -> Budget:
        tol = None if self.least_steps is None else self.tol
        return Budget(self.n_steps_for(rows, y), self.max_time, tol, self.least_steps or 0)

    def initialize(self, X: Table | None = None, y: np.ndarray | None = None) -> Self:
        self.mean_target_ = np.asarray(y).mean(axis=0)
        self._examples = np.asarray(X), np.asarray(y)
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

    def batch_loss(self, batch: Tensor, training: bool) -> Tensor:
        assert self.target is not None
        rows, means = batch.tensor_split([self.n_features_in_], dim=1)
        inputs = self.module_.inputs
        units, masked = inputs(rows), None
        if training and self.target.is_categorical and inputs.n_columns >= _FEWEST_TO_MASK:
            # Among many columns a class survives the loss of some, which the teachers never learn.
            half = rows[: -(-len(rows) // 2)]
            chance = _MASK_PROBABILITY * min(1, inputs.n_columns / 256)
            hidden = independent_masks(len(half), inputs.n_columns, chance, units)
            views = corrupted_inputs(inputs, half, hidden, "marginal")
            masked = torch.cat([views, units[len(half) :]])
        scores = self.heads_["student"](self.module_, units, masked)
        return self.target.student_loss(scores, means)

    @torch.no_grad()
    def solve_output_layer(self, X: np.ndarray, y: np.ndarray) -> None:
        """By ridge regression, if that beats what the steps have reached.

        It takes as long as a few dozen steps, and copies a linear teacher as hundreds would.
        """
        assert self.target is not None
        head, encoder = cast(StudentHead, self.heads_["student"]).eval(), self.module_.eval()
        units, means = encoder.inputs(self.to_device(X)), self.to_device(y)
        blocks = ((head.blocks(encoder, units) - head.center) * head.scale).cpu().numpy()
        ridge = Ridge(_PENALTY_PER_ROW * len(X)).fit(blocks, self.target.scores_of(y))
        solved = self.to_device(ridge.predict(blocks).reshape(y.shape))
        losses = [self.target.student_loss(each, means) for each in (solved, head(encoder, units))]
        if losses[0] < losses[1]:
            head.output.weight.copy_(self.to_device(ridge.coef_))
            head.output.bias.copy_(self.to_device(np.ravel(ridge.intercept_)))

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        head, encoder = self.heads_["student"], self.module_
        # In float32, the last digit of a narrow product varies with a row's place in its batch.
        if is_exact := self.device_ == "cpu" and isinstance(encoder.encoder, MLP):
            head, encoder = in_float64(head), in_float64(encoder)
        else:
            head, encoder = head.eval(), encoder.eval()
        dtype = torch.float64 if is_exact else torch.float32
        return in_blocks(
            lambda rows: head(encoder, encoder.inputs(rows.to(dtype))),
            X,
            self.device_,
            pads=not is_exact,
        )
