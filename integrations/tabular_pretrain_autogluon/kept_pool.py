"""The callback that keeps the pool. AutoGluon's pickles name this module, so it must stay."""

from pathlib import Path
from typing import Any

from autogluon.core.callbacks import AbstractCallback

from .folder import PredictorFolder
from .patches import patch_stack_levels


class KeepPoolCallback(AbstractCallback):
    """A callback that keeps `unlabeled_data` for pretraining models that `fit_extra` adds later.

    Every fit keeps the pool once this package is imported, so the callback is seldom needed. In a
    fit with none of this package's models, it also has the pool's columns matched by name.

    See Also
    --------
    MCLModel : A model that pretrains on `unlabeled_data`.

    Examples
    --------
    >>> TabularPredictor(label="y").fit(  # doctest: +SKIP
    ...     labeled, unlabeled_data=pool, callbacks=[KeepPoolCallback()]
    ... )
    """

    def before_trainer_fit(self, trainer: Any, **kwargs: Any) -> None:
        """Write a copy of the pool to the predictor's folder. AutoGluon calls this."""
        if (pool := kwargs.get("X_unlabeled")) is not None:
            patch_stack_levels()
            PredictorFolder(Path(trainer.path_root)).keep_pool(pool)
