"""A predictor's folder, which keeps the pool for the fits to which AutoGluon does not hand it."""

from pathlib import Path
from typing import Any, Self

import pandas as pd
from autogluon.common.loaders import load_pkl

from tabular_pretrain.support.deadline import Deadline
from tabular_pretrain.support.files import replacing
from tabular_pretrain.support.slicing import sample_rows

_MAX_ROWS = 250_000  # about as many as pretraining reads at the defaults
_MAX_CELLS = 50_000_000  # as floats, they take 400 MB
# At least this many rows of the pool are used, however short the time is.
_MIN_ROWS = 2000
# Two attributes that are set on AutoGluon's learner, and saved with it.
POOL_WAS_GIVEN = "tabular_pretrain_saw_unlabeled_data"
HAS_STRUCTURE = "tabular_pretrain_saw_groups_or_time"


def n_rows_to_use(pool: pd.DataFrame) -> int:
    """Return how many rows of the pool a model may keep in memory."""
    return min(len(pool), _MAX_ROWS, _MAX_CELLS // max(pool.shape[1], 1))


def sample_pool(pool: pd.DataFrame, deadline: Deadline | None = None) -> pd.DataFrame:
    """Return as many random rows of the pool as memory and the deadline allow."""
    n_rows = (deadline or Deadline()).affordable_rows(pool.shape[1], _MIN_ROWS, n_rows_to_use(pool))
    return sample_rows(pool, n_rows)


class PredictorFolder:
    """What the models of one predictor share through its folder.

    Our files lie among AutoGluon's cached attributes, so `save_space` and `clone_for_deployment`
    delete them with the training rows. A predictor that caches no training rows keeps no pool.
    """

    def __init__(self, root: Path) -> None:
        self.root = root

    @classmethod
    def from_model_path(cls, model_path: str) -> Self | None:
        """Return the folder of the predictor that holds a model, or None if none does."""
        folders = (each for each in Path(model_path, "_").parents if each.name == "models")
        roots = (each.parent for each in folders if (each.parent / "learner.pkl").exists())
        return next(map(cls, roots), None)

    def load_learner(self) -> Any:
        """Return AutoGluon's learner, which it saves before it fits any model."""
        return load_pkl.load(str(self.root / "learner.pkl"), verbose=False)

    def keep_pool(self, pool: pd.DataFrame) -> bool:
        """Write a copy of the pool, and return whether one can be loaded from now on."""
        if not (self.root / "utils" / "data" / "X.pkl").exists():
            return False
        file = self._file(".pkl")
        if not file.exists():
            self._own_folder.mkdir(parents=True, exist_ok=True)
            for stale in set(self._own_folder.glob("*.pkl")) - {file}:
                stale.unlink(missing_ok=True)
            with replacing(file) as draft:
                sample_pool(pool).to_pickle(draft)
        return True

    def load_pool(self) -> pd.DataFrame | None:
        """Return the copy of this fit's pool, if one was kept."""
        if not self._own_folder.exists():
            return None
        file = self._file(".pkl")
        return pd.read_pickle(file) if file.exists() else None

    def had_pool(self) -> bool:
        """Return whether the predictor's first fit is on record as having had a pool."""
        learner = self.load_learner()
        if (is_noted := hasattr(learner, POOL_WAS_GIVEN)) or learner._time_fit_total is None:
            return is_noted  # until that fit ends, a trainer here may be an earlier predictor's
        # AutoGluon's own record serves where that fit ran before this package was imported.
        trainer = load_pkl.load(str(self.root / "models" / "trainer.pkl"), verbose=False)
        return any(flag for _, flag in trainer.model_graph.nodes(data="unlabeled_in_fit"))

    def should_warn_of_bias(self) -> bool:
        """Return whether the user has yet to be warned that the labels are unlike the pool.

        The trial fits of dynamic stacking leave that to the fit that follows them.
        """
        return self.root.parent.name != "ds_sub_fit" and not self._file(".warned").exists()

    def note_warning_of_bias(self) -> None:
        """Record that the user has been warned that the labels are unlike the pool."""
        self._own_folder.mkdir(parents=True, exist_ok=True)
        self._file(".warned").touch()

    @property
    def _own_folder(self) -> Path:
        return self.root / "utils" / "attr" / "tabular_pretrain"

    def _file(self, suffix: str) -> Path:
        """Return the path of one of this fit's files.

        It is named after the fit's duration of preprocessing. That tells this fit from an earlier
        one into the same folder, and survives copying the folder.
        """
        return self._own_folder / f"{self.load_learner()._time_fit_preprocessing!r}{suffix}"
