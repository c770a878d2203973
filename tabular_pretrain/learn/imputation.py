"""What the rows of a fit teach about gaps: what they held, and which of them say something."""

from dataclasses import replace
from typing import cast

import numpy as np
import torch
from scipy.stats import false_discovery_control
from torch import nn

from ..model.imputer import GapDecoder, Gappy, Imputer
from ..pretrain.encoder import FittedEncoder
from ..pretrain.fitting import fit_net
from ..pretrain.layers.masks import varied_masks
from ..support.deadline import Deadline
from ..support.slicing import shuffled
from ..support.threads import at_most_threads
from ..support.types import FilePath
from ..tables.columns.steps import MATERIAL_SHARE
from ..tables.layout import Layout
from .imputer_net import GapDecoderNet

# Strict, since an outage of a column whose gaps pass for informative is read as their signal.
_FEWEST_GAPS, _FALSE_DISCOVERIES, _N_PERMUTATIONS = 5, 0.05, 1000
_CELLS_TO_TEST = 100_000  # of the labels; each permutation reads them all
_MOST_STEPS, _ROWS_FOR_A_STEP = 600, 6  # with fewer rows, the decoder would memorise them
_MOST_VIEWS, _MOST_CELLS, _MASK_PROBABILITY = 48_000, 12_000_000, 0.25
_LEAST_MISS = 0.01  # of a linear guess; a smaller one is rounding
_SECONDS_FOR_A_DECODER = 1.0  # to make its rows and take a useful number of steps


def informative_gaps(gaps: np.ndarray, means: np.ndarray) -> np.ndarray:
    """For each column, whether the rows with a gap in it have other labels than chance would give.

    `means` are the labels, (n, width). The test permutes them, so it holds for a few gaps too.
    """
    sample = shuffled(len(means), _CELLS_TO_TEST // means.shape[1])
    gaps, means = gaps[sample], means[sample].astype(np.float64)
    counts = gaps.sum(axis=0)
    if not (is_informative := np.minimum(counts, len(gaps) - counts) >= _FEWEST_GAPS).any():
        return is_informative
    gaps, counts = gaps[:, is_informative], counts[is_informative]
    means = (means - means.mean(axis=0)) / means.std(axis=0).clip(1e-12)
    seen, rng = np.square(gaps.T @ means).sum(axis=1), np.random.default_rng(0)
    by_chance = np.array(
        [
            np.square(rng.permutation(means).cumsum(axis=0)[counts - 1]).sum(axis=1)
            for _ in range(_N_PERMUTATIONS)
        ]
    )
    chances = (by_chance >= seen - 1e-6).mean(axis=0)
    is_informative[is_informative] = false_discovery_control(chances) <= _FALSE_DISCOVERIES
    return is_informative


def fit_filler(
    labeled: Gappy,
    means: np.ndarray,
    pool: Gappy,
    encoder: FittedEncoder,
    deadline: Deadline,
    checkpoint: FilePath | None,
) -> Imputer:
    """A decoder is trained only if the teachers would gain: the student learns its own."""
    order = shuffled(len(labeled.rows) + len(pool.rows), _MOST_VIEWS)
    sample = Gappy(*(np.r_[pair][order] for pair in zip(labeled, pool, strict=True)))
    is_informative = informative_gaps(labeled.gaps, means)
    with at_most_threads(1):
        filler = Imputer(sample, encoder.layout, encoder.front_end.blanks, is_informative)
    in_numbers = labeled.gaps[:, filler.sources[filler.is_guessed].numpy()]
    n_steps = min(_MOST_STEPS, encoder.net.n_steps_, len(order) // _ROWS_FOR_A_STEP)
    has_time = deadline.seconds_left >= _SECONDS_FOR_A_DECODER
    if in_numbers.any(axis=1).mean() > MATERIAL_SHARE and n_steps and has_time:
        net = GapDecoderNet(
            layout=_with_gaps(encoder.layout),
            n_outputs=len(filler.sources),
            hidden_layer_sizes=encoder.net.hidden_layer_sizes,
            learning_rate=0.005,
            max_steps=n_steps,
            precision=encoder.net.precision_,
            device=encoder.net.device_,
            random_state=encoder.net.seed_,
            verbose=encoder.net.verbose,
        )
        filler.decoder = _trained(net, filler, sample, deadline, checkpoint)
    return filler


def _trained(
    net: GapDecoderNet,
    filler: Imputer,
    sample: Gappy,
    deadline: Deadline,
    checkpoint: FilePath | None,
) -> GapDecoder:
    """On rows that hide further cells, just as if those were missing."""
    n_views = min(_MOST_VIEWS, _MOST_CELLS // net.n_outputs, int(net.max_steps) * net.batch_size)
    n_views = deadline.affordable(_MOST_CELLS / 50 / net.n_outputs, 256, n_views)
    rows, gaps = (each[np.arange(n_views) % len(each)] for each in sample)
    hidden = (
        varied_masks(n_views, gaps.shape[1], _MASK_PROBABILITY, np.random.default_rng(0)) & ~gaps
    )
    guessed = filler.fill(rows, gaps | hidden)
    is_wanted = hidden[:, filler.sources.numpy()] & filler.is_guessed.numpy()
    misses = (rows - guessed) * is_wanted
    sizes = np.sqrt(np.square(misses).sum(axis=0) / is_wanted.sum(axis=0).clip(1)).clip(_LEAST_MISS)
    net.max_time = deadline.share(0.8).max_time
    X, y = np.c_[guessed, gaps | hidden], np.where(is_wanted, misses / sizes, np.nan)
    net = fit_net(net, X, y, None, None, checkpoint, "gaps", [*sample, filler.blanks.numpy()])
    output = cast(nn.Linear, net.heads_["decoder"]).cpu().requires_grad_(False)
    output.weight.mul_(torch.tensor(sizes[:, None]))
    output.bias.mul_(torch.tensor(sizes))
    return GapDecoder(net.module_.inputs, nn.Sequential(net.module_.encoder, output).eval())


def _with_gaps(layout: Layout) -> Layout:
    """A further slot for each column, which says whether it is missing."""
    return replace(
        layout,
        names=layout.names + layout.columns,
        sources=layout.sources + tuple(range(len(layout.columns))),
        levels=layout.levels + ((),) * len(layout.columns),
    )
