"""A plot of the losses over the course of training."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from ._plotting import axes_or_new, fitted_transformer


class TrainingCurveDisplay:
    """The loss at each training step, and on the held-out rows after each epoch.

    Parameters
    ----------
    train_loss : array of shape (n_steps,)
    valid_steps, valid_loss : arrays of shape (n_epochs,), or None if no rows were held out
    propagation_steps : list of int
        The steps at which pseudo-labels were drawn.

    Attributes
    ----------
    ax_, figure_ : matplotlib Axes and Figure
    lines_ : list of matplotlib lines

    See Also
    --------
    EmbeddingDisplay : The learned features in two dimensions.

    Notes
    -----
    Held-out loss appears from 500 rows on. Contrastive Mixup's loss jumps at the dotted lines,
    where pseudo-labels join it or are refreshed. Losses at different mask probabilities cannot be
    compared. A predictor shows its pretraining; pass its `net_` for the fine-tuning.

    Examples
    --------
    >>> TrainingCurveDisplay.from_estimator(mcl)  # doctest: +SKIP
    """

    def __init__(
        self,
        *,
        train_loss: ArrayLike,
        valid_steps: ArrayLike | None = None,
        valid_loss: ArrayLike | None = None,
        propagation_steps: Sequence[int] = (),
    ) -> None:
        self.train_loss = np.asarray(train_loss)
        self.valid_steps = valid_steps
        self.valid_loss = valid_loss
        self.propagation_steps = propagation_steps

    @classmethod
    def from_estimator(cls, estimator: BaseEstimator, *, ax: Any = None) -> Self:
        """Plot the history of a fitted transformer, classifier or net."""
        transformer = fitted_transformer(estimator)
        net = getattr(transformer, "net_", transformer)
        if not hasattr(net, "history"):
            raise TypeError(
                f"{type(estimator).__name__} has no training history. Of a Pipeline, pass the "
                "step that pretrains, as in pipe[0]."
            )
        batches = [batch for epoch in net.history for batch in epoch["batches"]]
        checked = [epoch for epoch in net.history if "valid_loss" in epoch]
        return cls(
            train_loss=[batch["train_loss"] for batch in batches if "train_loss" in batch],
            valid_steps=[epoch["n_steps"] for epoch in checked] or None,
            valid_loss=[epoch["valid_loss"] for epoch in checked] or None,
            propagation_steps=getattr(net, "propagation_steps_", ()),
        ).plot(ax=ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on `ax`, or on a new figure."""
        ax = axes_or_new(ax)
        steps = np.arange(1, len(self.train_loss) + 1)
        self.lines_ = ax.plot(steps, self.train_loss, linewidth=0.8, label="training batches")
        if self.valid_loss is not None:
            self.lines_ += ax.plot(self.valid_steps, self.valid_loss, "o-", label="held-out rows")
        for position, step in enumerate(self.propagation_steps):
            ax.axvline(step, color="0.4", ls=":", label=None if position else "new pseudo-labels")
        ax.set(xlabel="step", ylabel="loss")
        ax.legend()
        self.ax_, self.figure_ = ax, ax.figure
        return self
