"""The nets' default skorch callbacks."""

import copy
from typing import Any, Self

from skorch import NeuralNet
from skorch.callbacks import Callback
from tqdm.auto import tqdm


class StepBar(Callback):
    """One progress bar for a verbose net's whole fit, named after its `stage`."""

    def initialize(self) -> Self:
        self.bar_: Any = None
        return self

    def on_train_begin(self, net: NeuralNet, **kwargs: object) -> None:
        if net.verbose:
            stage = getattr(net, "stage", "pretraining")
            self.bar_ = tqdm(total=net.budget_.max_steps, desc=stage, unit="step")

    def on_batch_end(self, net: NeuralNet, training: bool = False, **kwargs: object) -> None:
        if training and self.bar_ is not None:
            self.bar_.update()

    def on_epoch_end(self, net: NeuralNet, **kwargs: object) -> None:
        if self.bar_ is not None:
            epoch = net.history[-1]
            self.bar_.total = net.budget_.max_steps
            self.bar_.update(net.budget_.n_steps - self.bar_.n)  # the steps before a resumption
            self.bar_.set_postfix({key: epoch[key] for key in epoch if key.endswith("_loss")})

    def close(self) -> None:
        """The net calls this however training ends; `on_train_end` would miss an error."""
        if self.bar_ is not None:
            self.bar_.close()
        self.bar_ = None

    def __getstate__(self) -> dict[str, Any]:
        return {"bar_": None}


class HeldOutStopping(Callback):
    """Tell the budget of the held-out loss. If that stops falling, end at its best epoch."""

    def __init__(self, patience: int = 4) -> None:  # epochs; fewer would stop on noise
        self.patience = patience

    def on_train_begin(self, net: NeuralNet, **kwargs: object) -> None:
        self.best_loss_, self.n_misses_ = float("inf"), 0
        self.best_weights_: Any = None

    def on_epoch_end(self, net: NeuralNet, **kwargs: object) -> None:
        loss = net.history[-1].get("valid_loss")
        if loss is None:
            return
        net.budget_.follow([epoch.get("valid_loss", loss) for epoch in net.history])
        self.n_misses_ += 1
        if loss < self.best_loss_:
            self.best_loss_, self.n_misses_ = float(loss), 0
            self.best_weights_ = copy.deepcopy([part.state_dict() for part in _parts(net)])
        if net.budget_.tol is not None:  # a falling learning rate may yet lower the loss
            self.n_misses_ = 0
        if self.n_misses_ >= self.patience:
            net.budget_.end()

    def on_train_end(self, net: NeuralNet, **kwargs: object) -> None:
        if self.n_misses_ >= self.patience and self.best_weights_ is not None:
            for part, weights in zip(_parts(net), self.best_weights_, strict=True):
                part.load_state_dict(weights)
        self.best_weights_ = None


def _parts(net: NeuralNet) -> list[Any]:
    return [net.module_, net.heads_]
