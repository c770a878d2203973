"""Keeping the pool for the fits to which AutoGluon does not hand it."""

from pathlib import Path
from typing import Any, Self

import pandas as pd
from autogluon.common.loaders import load_pkl
from autogluon.core.callbacks import AbstractCallback

from tabular_pretrain.support.deadline import Deadline
from tabular_pretrain.support.files import replacing
from tabular_pretrain.tables.table import sample_rows

from .stack_levels import spare_discarded_folds

# Pretraining at the defaults reads 256,000 rows; as floats, that many cells take 400 MB.
_MAX_ROWS, _MAX_CELLS = 250_000, 50_000_000
POOL_WAS_GIVEN = "tabular_pretrain_saw_unlabeled_data"  # an attribute of AutoGluon's learner


def n_rows_to_use(pool: pd.DataFrame) -> int:
    return min(len(pool), _MAX_ROWS, _MAX_CELLS // max(pool.shape[1], 1))


def bounded(pool: pd.DataFrame, deadline: Deadline | None = None) -> pd.DataFrame:
    n_rows = (deadline or Deadline()).affordable_rows(pool.shape[1], 2000, n_rows_to_use(pool))
    return sample_rows(pool, n_rows)


class KeptPool:
    """A copy of the pool in a predictor's folder.

    It lies among AutoGluon's cached attributes, so `save_space` and `clone_for_deployment` delete
    it with the training rows. A predictor that caches no training rows gets no copy.
    """

    def __init__(self, root: Path) -> None:
        self.root = root

    @classmethod
    def above(cls, model_path: str) -> Self | None:
        """That of the predictor which holds a model, if one does."""
        folders = (each for each in Path(model_path, "_").parents if each.name == "models")
        roots = (each.parent for each in folders if (each.parent / "learner.pkl").exists())
        return next(map(cls, roots), None)

    @property
    def _folder(self) -> Path:
        return self.root / "utils" / "attr" / "tabular_pretrain"

    def _fit_mark(self) -> str:
        """Tells this fit from an earlier one into the same folder, and survives copying it."""
        learner = load_pkl.load(str(self.root / "learner.pkl"), verbose=False)
        return repr(learner._time_fit_preprocessing)

    def keep(self, pool: pd.DataFrame) -> bool:
        """Return whether a copy can be loaded from now on."""
        if not (self.root / "utils" / "data" / "X.pkl").exists():
            return False
        file = self._folder / f"{self._fit_mark()}.pkl"
        if not file.exists():
            self._folder.mkdir(parents=True, exist_ok=True)
            for stale in set(self._folder.glob("*.pkl")) - {file}:
                stale.unlink(missing_ok=True)
            with replacing(file) as draft:
                bounded(pool).to_pickle(draft)
        return True

    @property
    def note_of_a_gap(self) -> Path:
        """A file that exists once this fit has said that the labels miss a part of the pool."""
        return self._folder / f"{self._fit_mark()}.told"

    def load(self) -> pd.DataFrame | None:
        if not self._folder.exists():
            return None
        file = self._folder / f"{self._fit_mark()}.pkl"
        return pd.read_pickle(file) if file.exists() else None

    def was_given(self) -> bool:
        """Whether this predictor's first fit is on record as having had a pool."""
        learner = load_pkl.load(str(self.root / "learner.pkl"), verbose=False)
        if (is_noted := hasattr(learner, POOL_WAS_GIVEN)) or learner._time_fit_total is None:
            return is_noted  # until that fit ends, a trainer here may be an earlier predictor's
        # AutoGluon's own record serves where that fit ran before this package was imported.
        trainer = load_pkl.load(str(self.root / "models" / "trainer.pkl"), verbose=False)
        records = trainer.model_graph.nodes(data="unlabeled_in_fit")
        is_noted = hasattr(trainer, POOL_WAS_GIVEN)  # where version 0.1 put it
        return is_noted or any(flag for _, flag in records)


class KeepPoolCallback(AbstractCallback):
    """Keeps `unlabeled_data` for pretraining models that `fit_extra` will add later.

    Pass it in `fit(callbacks=[KeepPoolCallback()])`. It is not needed if that fit has such a model.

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
        if (pool := kwargs.get("X_unlabeled")) is not None:
            spare_discarded_folds()
            KeptPool(Path(trainer.path_root)).keep(pool)
