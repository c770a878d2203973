"""The skorch net that fine-tunes an encoder to give its teachers' soft labels."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Annotated, Any, Self, cast

import numpy as np
import torch
from sklearn.linear_model import Ridge
from sklearn.tree import DecisionTreeRegressor
from torch import Tensor, nn

from ..model.student import StudentHead, StudentScorer
from ..model.targets.target import Target
from ..pretrain.layers.encoder import has_only_default_layers
from ..pretrain.layers.inputs import InputEncoding
from ..pretrain.layers.masks import corrupted_inputs, independent_masks
from ..pretrain.nets.batches import draw_positions, placed, take_batches
from ..pretrain.nets.encoder_net import EncoderNet
from ..pretrain.nets.loop import MIN_ROWS_TO_HOLD_OUT
from ..pretrain.nets.schedule import StepSchedule
from ..support.parts import Key
from ..support.types import TableLike
from .muon import Muon, suits_muon
from .transfer_set import Masking

_COLUMN_SCALE_SPEED = 3.0  # the columns' scales learn this much faster than the weights
_BETAS = 0.9, 0.98  # a short memory of the gradients' sizes suits a few hundred steps
_MASKED_SHARE = 0.25  # of each batch; with half, whole rows are copied clearly less well
# Only a table this wide is corrupted. In a narrower one, other cells do not reveal a wrong one.
_FEWEST_COLUMNS_TO_CORRUPT = 128
_RIDGE_PER_ROW = 1e-3  # weak, since the teachers' answers hold no noise
_N_ROWS_TO_SCALE = 5000  # on which the head's features are centred and scaled

_MOST_CELLS_FOR_A_TREE = 2_000_000  # a tree takes a third of a second for these
_MOST_OUTPUTS_FOR_A_TREE = 8  # each costs the tree as much as the first
_LEAVES_PER_THRESHOLD = 2  # some of the tree's splits are on categories, or come twice
# A tree splits 3 from 5 at exactly 4. That is a real value, which float32 and float64 would put on
# different sides, so each threshold is moved by this much.
_THRESHOLD_SHIFT = 2e-5


@dataclass(kw_only=True, repr=False, eq=False)
class StudentNet(EncoderNet, kind="student_net"):
    """A net that fine-tunes `encoder`. `y` holds the soft labels, and then each row's mask.

    If the model will add something to the net's raw scores, `y` ends with that addition.

    Parameters
    ----------
    target : Target
        The kind of target, without labels.
    masked_rows : array or None
        X and y side by side, for rows with further cells masked. They are a part of each batch.
    masks : Masking or None
        How the cells of a wide table are corrupted.
    n_cuts : int
        The most thresholds to give the network as features, at which the soft labels jump.
    least_steps, tol : int or None, and float
        From `least_steps` on, training winds down once doubling the steps gains less than `tol`.
    """

    stage = "fine-tuning"
    computed_parameters = ("target", "tol", "masked_rows")

    target: Target | None = None
    masked_rows: Annotated[np.ndarray | None, Key(None)] = None
    masks: Annotated[Masking | None, Key(None)] = None
    n_cuts: int = 0
    tol: float = 0.0
    least_steps: int | None = None

    mean_target_: Annotated[np.ndarray, Key("mean_target")] = field(init=False)

    @property
    def _head(self) -> StudentHead:
        return cast(StudentHead, self.heads_["student"])

    @property
    def _target(self) -> Target:
        assert self.target is not None
        return self.target

    def make_scorer(self) -> nn.Module:
        """Return a copy on the CPU, as the `scorer` of a `Network`."""
        return StudentScorer(self.module_, self._head)

    def _parts_of(self, y: Any) -> tuple[Any, Any, Any]:
        """Split an array or a tensor into the soft labels, the mask, and the addition or 0."""
        width = self._target.width
        end = width + self.module_.inputs.n_columns
        return y[:, :width], y[:, width:end], y[:, end:] if y.shape[1] > end else 0

    def _uses_muon(self, weight: Tensor) -> bool:
        """Return whether Muon trains this weight. A user's own encoder is left to AdamW."""
        return suits_muon(weight) and has_only_default_layers(self.module_.encoder)

    def holds_out(self, n_rows: int) -> bool:
        return self.least_steps is not None and n_rows >= MIN_ROWS_TO_HOLD_OUT

    def make_schedule(self, rows: np.ndarray, y: np.ndarray | None) -> StepSchedule:
        tol = None if self.least_steps is None else self.tol
        least = self.least_steps or 0
        if any(each.ndim == 2 and not self._uses_muon(each) for each in self.module_.parameters()):
            least *= 2  # AdamW is half as quick
        schedule = StepSchedule(self.n_steps_for(rows, y), self.max_time, tol, least)
        # Noisy labels give a smooth blend, and short epochs show early that it has been copied.
        schedule.steps_per_epoch = math.ceil(schedule.steps_per_epoch / 2)
        return schedule

    def initialize(self, X: TableLike | None = None, y: np.ndarray | None = None) -> Self:
        self._examples = np.asarray(X), np.asarray(y)  # for `make_heads`
        self.mean_target_ = self._examples[1][:, : self._target.width].mean(axis=0)
        try:
            return super().initialize(X, y)
        finally:
            del self._examples

    def make_heads(self) -> nn.ModuleDict:
        (values, y), target, thresholds = self._examples, self._target, None
        soft_labels, _, added = self._parts_of(y)
        if self.n_cuts and self.module_.inputs.n_values:
            scores = target.centered_scores(target.to_scores(soft_labels) - added)
            thresholds = find_thresholds(self.module_.inputs, values, scores, self.n_cuts)
        sample = torch.tensor(self._sample[:_N_ROWS_TO_SCALE])
        head = StudentHead(self.module_, sample, target.width, thresholds)
        prior = target.to_scores(self.mean_target_, floor=1e-6 * target.width)
        head.output.bias.data.copy_(torch.tensor(prior - np.mean(np.atleast_2d(added), axis=0)))
        return nn.ModuleDict({"student": head})

    def parameter_groups(self) -> list[dict[str, Any]]:
        scales = self._head.log_scales
        speed = _COLUMN_SCALE_SPEED * min(1, 64 / scales.numel()) ** 0.5
        weights = [each for each in self._head.parameters() if each is not scales]
        matrices: list[nn.Parameter] = []
        for each in self.module_.parameters():
            (matrices if self._uses_muon(each) else weights).append(each)
        return [
            {"params": weights},
            {"params": matrices, "orthogonalize": True},
            {"params": [scales], "lr": speed * self.learning_rate},
        ]

    def initialize_optimizer(self, triggered_directly: Any = None) -> Self:
        self.optimizer_ = Muon(self.parameter_groups(), self.learning_rate, _BETAS, fused=True)
        return self

    def get_split_datasets(
        self, X: np.ndarray, y: np.ndarray | None = None
    ) -> tuple[Tensor, Tensor | None]:
        return super().get_split_datasets(np.hstack([X, np.asarray(y)], dtype=np.float32))

    def training_batches(self, dataset: Tensor, n_batches: int) -> Iterator[Tensor]:
        """Yield batches that end with some masked rows."""
        batches = super().training_batches(dataset, n_batches)
        n_masked = int(_MASKED_SHARE * min(int(self.batch_size), len(dataset)))
        if self.masked_rows is None or not n_masked:
            yield from batches
            return
        masked_rows = placed(self.masked_rows, self.device_)
        positions = draw_positions(len(masked_rows), n_masked, n_batches, masked_rows.device)
        masked_batches = take_batches(masked_rows, positions, self.device_)
        for batch, masked in zip(batches, masked_batches, strict=True):
            batch[len(batch) - len(masked) :] = masked
            yield batch

    def batch_loss(self, batch: Tensor, training: bool) -> Tensor:
        inputs, n_slots, target = self.module_.inputs, self.n_features_in_, self._target
        values, (soft_labels, mask, added) = batch[:, :n_slots], self._parts_of(batch[:, n_slots:])
        units, corrupted = inputs(values), None
        is_wide = target.is_categorical and inputs.n_columns >= _FEWEST_COLUMNS_TO_CORRUPT
        if training and is_wide and (masking := self.masks):
            # Among many columns, a row keeps its class even if some cells are wrong. The teachers
            # never learn that, so half of the batch is corrupted without being marked.
            half = values[: -(-len(values) // 2)]
            probability = masking.share_hidden * min(1, inputs.n_columns / 256)
            is_wrong = independent_masks(len(half), inputs.n_columns, probability, units)
            views = corrupted_inputs(
                inputs, half, is_wrong, masking.corruption, masking.noise_scale
            )
            corrupted = torch.cat([views, units[len(half) :]])
        scores = self._head(self.module_, units, mask, corrupted) + added
        n_masked = int(_MASKED_SHARE * len(batch))
        if not training or self.masked_rows is None or not n_masked:
            return target.student_loss(scores, soft_labels)
        of_whole = target.student_loss(scores[:-n_masked], soft_labels[:-n_masked])
        of_masked = target.masked_loss(scores[-n_masked:], soft_labels[-n_masked:])
        return of_whole.lerp(of_masked, _MASKED_SHARE)

    @torch.no_grad()
    def solve_output_layer(self, X: np.ndarray, y: np.ndarray) -> None:
        """Fit the output layer by ridge regression, if that beats what the steps have reached.

        It takes as long as a few dozen steps, and copies a linear teacher as well as hundreds do.
        """
        head, encoder, target = self._head.eval(), self.module_.eval(), self._target
        soft_labels, mask, added = self._parts_of(self._to_device(y))
        units, (y, _, y_added) = encoder.inputs(self._to_device(X)), self._parts_of(y)
        features = ((head.features(encoder, units, mask) - head.center) * head.scale).cpu().numpy()
        ridge = Ridge(_RIDGE_PER_ROW * len(X)).fit(features, target.to_scores(y) - y_added)
        solved = self._to_device(ridge.predict(features).reshape(y.shape)) + added
        reached = head(encoder, units, mask) + added
        if target.student_loss(solved, soft_labels) < target.student_loss(reached, soft_labels):
            head.output.weight.copy_(self._to_device(ridge.coef_))
            head.output.bias.copy_(self._to_device(np.ravel(ridge.intercept_)))


def find_thresholds(
    inputs: InputEncoding, values: np.ndarray, scores: np.ndarray, n_thresholds: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the units in which the raw scores jump most, and the value at which each does.

    They are the best splits of a tree, which is fitted to what a smooth curve for each column
    leaves unexplained.
    """
    is_plain = ~inputs.is_bin.numpy()
    n_rows = _MOST_CELLS_FOR_A_TREE // int(is_plain.sum())
    units, scores = inputs(torch.tensor(values[:n_rows])).numpy(), scores[:n_rows]
    smooth = Ridge(solver="lsqr").fit(units, scores).predict(units).reshape(scores.shape)
    residuals = scores - smooth
    main_axes = np.linalg.svd(residuals, full_matrices=False)[2][:_MOST_OUTPUTS_FOR_A_TREE]
    model = DecisionTreeRegressor(
        max_leaf_nodes=_LEAVES_PER_THRESHOLD * n_thresholds, min_samples_leaf=3, random_state=0
    )
    tree = model.fit(units[:, is_plain], residuals @ main_axes.T).tree_
    errors = tree.weighted_n_node_samples * tree.impurity
    gains = errors - errors[tree.children_left] - errors[tree.children_right]
    nodes = np.flatnonzero((tree.children_left >= 0) & (tree.feature < inputs.n_values))
    nodes = nodes[np.argsort(-gains[nodes], kind="stable")[:n_thresholds]]
    return tree.feature[nodes], tree.threshold[nodes] + _THRESHOLD_SHIFT
