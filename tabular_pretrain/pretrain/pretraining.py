"""`pretrain`: from a table to a fitted encoder."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from sklearn.base import clone

from ..support.deadline import Deadline
from ..tables.stream import ParquetStream
from ..tables.table import Table
from ..tables.text_budget import TextBudget
from .encoder import FittedEncoder
from .encoding import EncodedTable, encode, fit_and_encode
from .fitting import fit_net
from .layers.devices import resolve_device
from .mixup import train_mixup
from .nets.encoder_net import AUTO_MAX_STEPS
from .nets.pretraining import PretrainingNet
from .settings import PretrainingSettings

_TEXT_SHARE_OF_TIME = 0.5  # reading text and training then get equally long
_LEAST_TRAINING_SHARE_OF_TIME = 0.25  # even if reading text has overrun
_ROWS_ALWAYS_READ = 256_000  # as many as the default steps use
_MOST_ROWS_WITH_TIME = 1_000_000  # bounds the memory that a long `max_time` takes

# Fits a net on encoded rows, and then on any stream of further rows from disk.
Trainer = Callable[[PretrainingNet, np.ndarray, ParquetStream | None], PretrainingNet]


def pretrain(
    table: Table,
    settings: PretrainingSettings,
    max_time: float | None = None,
    trainer: Trainer | None = None,
) -> tuple[FittedEncoder, EncodedTable]:
    """Fit the front end and train the encoder. Return them with the encoded rows of the table.

    With `settings.start`, that encoder is returned as it is, unless Contrastive Mixup goes on
    from it. `max_time` can shorten the net's own. `trainer` may fit the net in other processes.
    """
    net = clone(settings.net)
    net.max_time = min(filter(None, [net.max_time, max_time]), default=None)
    if settings.start is None:
        encoded, net.max_time = _read(table, settings, net)
    else:
        # Contrastive Mixup gives every row a pseudo-label, so it has to read them all.
        deadline = Deadline(None if settings.mixup else max_time).share(_TEXT_SHARE_OF_TIME)
        encoded = encode(table, settings.start.front_end, deadline)
    net.layout = encoded.front_end.layout

    if settings.mixup is not None:
        return train_mixup(encoded, replace(settings, net=net)), encoded
    if settings.start is not None:
        return settings.start, encoded
    values, stream = encoded.pretraining_values, encoded.stream()
    if trainer is None:
        net = fit_net(
            net, values, None, stream, settings.memory, settings.checkpoint, "pretraining"
        )
    else:
        net = trainer(net, values, stream)
    features = net.make_features(values, settings.passthrough)
    return FittedEncoder(encoded.front_end, net, features, encoded.n_pretraining_rows), encoded


def _read(
    table: Table, settings: PretrainingSettings, net: PretrainingNet
) -> tuple[EncodedTable, float | None]:
    """Fit the front end. Return the rows that the net can use, and its seconds for training.

    Only text counts against `max_time`, since other columns are quick to read.
    """
    deadline, n_examples = Deadline(net.max_time), _n_examples(settings, net)
    if n_examples is not None:
        n_rows = max(n_examples, _ROWS_ALWAYS_READ)
        if net.max_time is not None and net.max_steps == "auto":
            n_rows = deadline.affordable_rows(table.X.shape[1], n_rows, _MOST_ROWS_WITH_TIME)
        table = table.sampled(n_rows)
    text_budget = TextBudget(
        settings.text_encoder,
        n_examples,
        deadline.share(_TEXT_SHARE_OF_TIME),
        resolve_device(net.device),
        bool(net.verbose),
    )
    encoded = fit_and_encode(table, settings, text_budget)
    if net.max_time is None or not encoded.front_end.text_reader:
        return encoded, net.max_time
    return encoded, max(deadline.seconds_left, _LEAST_TRAINING_SHARE_OF_TIME * net.max_time)


def _n_examples(settings: PretrainingSettings, net: PretrainingNet) -> int | None:
    """Return the number of rows in all the batches, or None if every row must be read."""
    if settings.mixup is not None:
        # Every row gets a pseudo-label, unless a language model would have to read it for that.
        return None if settings.text_encoder is None else AUTO_MAX_STEPS * net.batch_size
    return (AUTO_MAX_STEPS if isinstance(net.max_steps, str) else net.max_steps) * net.batch_size
