"""The nets' default skorch callbacks."""

import copy
from typing import Any, Self

from skorch import NeuralNet
from skorch.callbacks import Callback
from tqdm.auto import tqdm


class StepBar(Callback):
    """A callback that shows one progress bar for a verbose net's whole fit."""

    def initialize(self) -> Self:
        self.bar_: Any = None
        return self

    def on_train_begin(self, net: NeuralNet, **kwargs: object) -> None:
        if net.verbose:
            self.bar_ = tqdm(total=net.schedule_.max_steps, desc=net.stage, unit="step")

    def on_batch_end(self, net: NeuralNet, training: bool = False, **kwargs: object) -> None:
        if training and self.bar_ is not None:
            self.bar_.update()

    def on_epoch_end(self, net: NeuralNet, **kwargs: object) -> None:
        if self.bar_ is not None:
            epoch = net.history[-1]
            self.bar_.total = net.schedule_.max_steps
            self.bar_.update(net.schedule_.n_steps - self.bar_.n)  # the steps before a resumption
            self.bar_.set_postfix({key: epoch[key] for key in epoch if key.endswith("_loss")})

    def close(self) -> None:
        """Close the bar. The net calls this, since an error would skip `on_train_end`."""
        if self.bar_ is not None:
            self.bar_.close()
        self.bar_ = None

    def __getstate__(self) -> dict[str, Any]:
        return {"bar_": None}


class HeldOutStopping(Callback):
    """A callback that ends training when the held-out loss stops falling.

    If the schedule has a `tol`, the schedule decides. Otherwise training stops after `patience`
    epochs without a gain, and returns to the weights of its best epoch. Less patience than the
    default would stop on noise.
    """

    def __init__(self, patience: int = 4) -> None:
        self.patience = patience

    def on_train_begin(self, net: NeuralNet, **kwargs: object) -> None:
        self.best_loss_, self.n_epochs_without_gain_ = float("inf"), 0
        self.best_weights_: Any = None

    def on_epoch_end(self, net: NeuralNet, **kwargs: object) -> None:
        loss = net.history[-1].get("valid_loss")
        if loss is None:
            return
        net.schedule_.shorten_if_converged([epoch.get("valid_loss", loss) for epoch in net.history])
        self.n_epochs_without_gain_ += 1
        if loss < self.best_loss_:
            self.best_loss_, self.n_epochs_without_gain_ = float(loss), 0
            self.best_weights_ = copy.deepcopy(
                [part.state_dict() for part in _trained_modules(net)]
            )
        if net.schedule_.tol is not None:  # a falling learning rate may yet lower the loss
            self.n_epochs_without_gain_ = 0
        if self.n_epochs_without_gain_ >= self.patience:
            net.schedule_.finish()

    def on_train_end(self, net: NeuralNet, **kwargs: object) -> None:
        if self.n_epochs_without_gain_ >= self.patience and self.best_weights_ is not None:
            for part, weights in zip(_trained_modules(net), self.best_weights_, strict=True):
                part.load_state_dict(weights)
        self.best_weights_ = None


def _trained_modules(net: NeuralNet) -> list[Any]:
    return [net.module_, net.heads_]
