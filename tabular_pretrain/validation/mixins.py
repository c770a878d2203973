"""The predictors' attributes and methods that come from held-out rows."""

from typing import Annotated

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from ..saving.parts import Key
from ..support.types import Table
from .held_out import HeldOut


class HeldOutMixin:
    _held_out: Annotated[HeldOut | None, Key("held_out")] = None

    def _record(self, error: type[Exception]) -> HeldOut:
        check_is_fitted(self)
        if self._held_out is None:
            raise error(
                f"This {type(self).__name__} was saved before fits kept their held-out rows. Fit "
                "it again."
            )
        return self._held_out

    @property
    def held_out_predictions_(self) -> np.ndarray:
        return self._record(AttributeError).predictions.copy()

    @property
    def held_out_scores_(self) -> pd.DataFrame:
        return self._record(AttributeError).table


class SetsMixin(HeldOutMixin):
    def predict_proba(self, X: Table) -> np.ndarray:
        raise NotImplementedError

    def predict_set(self, X: Table, *, coverage: float = 0.9) -> np.ndarray:
        """Return the classes that each row may have, by conformal prediction on held-out rows.

        A set always holds the predicted class, so an accurate model covers more than was asked.

        Parameters
        ----------
        X : DataFrame or array of shape (n_samples, n_features), a dict or a list of dicts
        coverage : float
            The share of all rows, not of each class, whose set should hold their true class.

        Returns
        -------
        ndarray of bool, of shape (n_samples, n_classes), in the order of `classes_`
        """
        return self._record(ValueError).sets(self.predict_proba(X), coverage)
