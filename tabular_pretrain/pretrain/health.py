"""Detecting a training that failed, although its losses stayed finite."""

import numpy as np

from ..support.slicing import evenly_spaced
from ..support.warning import warn_the_caller
from .nets.encoder_net import EncoderNet

_N_ROWS = 512  # enough to see an output vary
# Up to this share of the outputs may be constant, since even a healthy ReLU net has dead units.
_MAX_DEAD_SHARE = 0.9
_MAX_OUTPUT = 1e6  # far beyond a healthy net, whose inputs are near 1


def check_health(net: EncoderNet, rows: np.ndarray) -> None:
    """Raise if the embedding of `rows` has blown up. Warn if it collapsed or the loss rose."""
    sample = evenly_spaced(rows, _N_ROWS)
    embedding = net.transform(sample)
    remedy = f"Lower learning_rate, which is {net.learning_rate}."
    if not (np.abs(embedding) < _MAX_OUTPUT).all():
        raise FloatingPointError(f"Training diverged: the embedding has blown up. {remedy}")
    is_dead = np.ptp(embedding, axis=0) <= 1e-5 * (np.abs(embedding).max(axis=0) + 1e-3)
    first, last = net.history[0, "batches", 0, "train_loss"], net.history[-1, "train_loss"]
    if is_dead.mean() > _MAX_DEAD_SHARE and np.ptp(sample, axis=0).any():
        warn_the_caller(
            f"The embedding has collapsed: {is_dead.sum()} of its {len(is_dead)} units are the "
            f"same for every row. {remedy} If the encoder is your own, check its activations."
        )
    elif last > 10 * (abs(first) + 1):
        warn_the_caller(f"The loss diverged, from {first:.3g} to {last:.3g}. {remedy}")
