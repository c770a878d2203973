"""Fitting the imputer, and finding the columns whose missing values say something of the label."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np
import torch
from scipy.stats import false_discovery_control
from torch import Tensor, nn
from torch.nn import functional as F

from ..model.imputer import ImputationCorrector, Imputer
from ..pretrain.encoder import FittedEncoder
from ..pretrain.fitting import fit_net
from ..pretrain.layers.masks import varied_masks
from ..pretrain.nets.encoder_net import EncoderNet
from ..support.slicing import shuffled
from ..support.threads import at_most_threads
from ..support.types import FilePath
from ..tables.columns.steps import MATERIAL_SHARE
from ..tables.layout import Layout
from ..tables.rows import Rows, concatenate
from .budget import Budget

# The test of informative missingness is strict. Once a column passes it, an outage of that column
# is read as a signal.
_FEWEST_MISSING = 5
_FALSE_DISCOVERY_RATE = 0.05
_N_PERMUTATIONS = 1000
_LABEL_CELLS_TO_TEST = 100_000  # each permutation reads them all

_MOST_STEPS = 600
_ROWS_PER_STEP = 6  # with fewer rows for each step, the corrector would memorise them
_MOST_MASKED_ROWS = 48_000
_MOST_MASKED_CELLS = 12_000_000
_FEWEST_MASKED_ROWS = 256
_MASK_PROBABILITY = 0.25
# The Gaussian's errors are divided by their size, which is at least this. Less is only rounding.
_LEAST_ERROR = 0.01


@dataclass(kw_only=True, repr=False, eq=False)
class CorrectorNet(EncoderNet, kind="corrector_net"):
    """A net that learns the errors of the Gaussian imputer. `y` is NaN where none is known."""

    stage = "imputing"

    n_outputs: int = 1

    def make_heads(self) -> nn.ModuleDict:
        output = nn.Linear(self.module_.n_outputs, self.n_outputs)
        nn.init.zeros_(output.weight)  # so that a short training leaves the imputations alone
        nn.init.zeros_(output.bias)
        return nn.ModuleDict({"decoder": output})

    def get_split_datasets(
        self, X: np.ndarray, y: np.ndarray | None = None
    ) -> tuple[Tensor, Tensor | None]:
        return super().get_split_datasets(np.hstack([X, np.asarray(y)], dtype=np.float32))

    def batch_loss(self, batch: Tensor, training: bool) -> Tensor:
        values, errors = batch.tensor_split([self.n_features_in_], dim=1)
        estimates = self.heads_["decoder"](self.module_(values)).float()
        # The loss is nearly absolute, since the best estimate in a column of mostly zeros is zero.
        losses = F.smooth_l1_loss(estimates, errors.nan_to_num(), reduction="none", beta=0.3)
        return torch.where(errors.isnan(), 0, losses).mean()


def fit_imputer(
    labeled: Rows,
    soft_labels: np.ndarray,
    pool: Rows,
    encoder: FittedEncoder,
    budget: Budget,
    checkpoint: FilePath | None,
) -> Imputer:
    """Fit a Gaussian imputer on all rows. The labels say only which missingness is informative.

    A network that corrects the Gaussian is trained only if many labelled rows lack a number. It
    serves the teachers, since the student learns to make up for missing values by itself.
    """
    sample = concatenate([labeled, pool], with_frames=False)
    sample = sample[shuffled(len(sample), _MOST_MASKED_ROWS)]
    is_informative = find_informative_missingness(labeled.missing, soft_labels)
    with at_most_threads(1):
        imputer = Imputer(sample, encoder.layout, encoder.front_end.blanks, is_informative)
    lacks_a_number = labeled.missing[:, imputer.sources[imputer.is_number].numpy()].any(axis=1)
    n_steps = min(_MOST_STEPS, encoder.net.n_steps_, len(sample) // _ROWS_PER_STEP)
    if lacks_a_number.mean() > MATERIAL_SHARE and n_steps:
        imputer.corrector = _train_corrector(imputer, sample, encoder, n_steps, budget, checkpoint)
    return imputer


def find_informative_missingness(missing: np.ndarray, soft_labels: np.ndarray) -> np.ndarray:
    """Return, for each column, whether the rows that lack it have other labels than the rest.

    `missing` is (n, n_columns) and `soft_labels` is (n, width). This is a permutation test, so it
    holds even for a few missing cells.
    """
    sample = shuffled(len(soft_labels), _LABEL_CELLS_TO_TEST // soft_labels.shape[1])
    missing, labels = missing[sample], soft_labels[sample].astype(np.float64)
    counts = missing.sum(axis=0)
    if not (is_informative := np.minimum(counts, len(missing) - counts) >= _FEWEST_MISSING).any():
        return is_informative
    missing, counts = missing[:, is_informative], counts[is_informative]
    labels = (labels - labels.mean(axis=0)) / labels.std(axis=0).clip(1e-12)
    observed, rng = np.square(missing.T @ labels).sum(axis=1), np.random.default_rng(0)
    by_chance = np.array(
        [
            np.square(rng.permutation(labels).cumsum(axis=0)[counts - 1]).sum(axis=1)
            for _ in range(_N_PERMUTATIONS)
        ]
    )
    p_values = (by_chance >= observed - 1e-6).mean(axis=0)
    is_informative[is_informative] = false_discovery_control(p_values) <= _FALSE_DISCOVERY_RATE
    return is_informative


def _train_corrector(
    imputer: Imputer,
    sample: Rows,
    encoder: FittedEncoder,
    n_steps: int,
    budget: Budget,
    checkpoint: FilePath | None,
) -> ImputationCorrector:
    """Mask known cells as if they were missing, and learn how far off their imputations are."""
    deadline, pretrained, n_slots = budget.for_imputer(), encoder.net, len(imputer.sources)
    net = CorrectorNet(
        layout=_with_mask_slots(encoder.layout),
        n_outputs=n_slots,
        hidden_layer_sizes=pretrained.layer_sizes,
        learning_rate=0.005,
        max_steps=n_steps,
        precision=pretrained.precision_,
        device=pretrained.device_,
        random_state=pretrained.seed_,
        verbose=pretrained.verbose,
    )
    # Imputing a row costs more than learning from it, so each is used about four times.
    n_rows = min(_MOST_MASKED_ROWS, _MOST_MASKED_CELLS // n_slots, n_steps * net.batch_size // 4)
    n_rows = deadline.affordable_rows(n_slots, _FEWEST_MASKED_ROWS, n_rows)
    rows = sample[np.arange(n_rows) % len(sample)]
    n_columns, rng = rows.missing.shape[1], np.random.default_rng(0)
    masks = varied_masks(n_rows, n_columns, _MASK_PROBABILITY, rng) & ~rows.missing
    imputed = imputer.impute(replace(rows, missing=rows.missing | masks))
    is_known = masks[:, imputer.sources.numpy()] & imputer.is_number.numpy()
    errors = (rows.values - imputed.values) * is_known
    sizes = np.sqrt(np.square(errors).sum(axis=0) / is_known.sum(axis=0).clip(1)).clip(_LEAST_ERROR)

    net.max_time = deadline.max_time
    X, y = np.c_[imputed.values, imputed.missing], np.where(is_known, errors / sizes, np.nan)
    origin = [sample.values, sample.missing, imputer.blanks.numpy()]
    net = fit_net(net, X, y, None, None, checkpoint, "imputer", origin)
    output = cast(nn.Linear, net.heads_["decoder"]).cpu().requires_grad_(False)
    output.weight.mul_(torch.tensor(sizes[:, None]))
    output.bias.mul_(torch.tensor(sizes))
    layers = nn.Sequential(net.module_.encoder, output).eval()
    return ImputationCorrector(net.module_.inputs, layers)


def _with_mask_slots(layout: Layout) -> Layout:
    """Return the layout with a further slot for each column, which says whether it is missing."""
    return replace(
        layout,
        names=layout.names + layout.columns,
        sources=layout.sources + tuple(range(len(layout.columns))),
        levels=layout.levels + ((),) * len(layout.columns),
    )
