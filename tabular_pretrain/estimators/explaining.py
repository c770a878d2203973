"""`explain` and `feature_importances_`, for every predictor."""

from collections.abc import Hashable
from typing import Annotated

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from ..model.attribution import sensitivities, shapley_values
from ..model.served import ServedModel
from ..model.targets.target import Target
from ..model.typical_rows import TypicalRows
from ..pretrain.encoder import FittedEncoder
from ..support.parts import Key
from ..support.types import TableLike
from ..tables.drift import Rows
from ..tables.frames import labeled_frame

_N_REFERENCES = 16  # each costs two passes over the columns for every row
_CELLS_TO_PROBE, _FEWEST_ROWS, _MOST_ROWS = 32_768, 16, 1024  # each cell costs one prediction


class ExplainingMixin:
    _typical_rows: Annotated[TypicalRows | None, Key("typical_rows")] = None

    @property
    def _fitted_encoder(self) -> FittedEncoder:
        raise NotImplementedError

    @property
    def _target(self) -> Target:
        raise NotImplementedError

    def _served(self) -> ServedModel:
        raise NotImplementedError

    def _read(self, X: TableLike) -> Rows:
        raise NotImplementedError

    def _predictions_of(self, batch: Rows) -> np.ndarray:
        raise NotImplementedError

    def explain(self, X: TableLike, *, target_class: Hashable | None = None) -> pd.DataFrame:
        """Return how much each column adds to each row's prediction.

        A row adds up to its prediction less `baseline_prediction_`, in the target's unit or as the
        probability of one class. The parts are Shapley values, estimated against rows that are
        made up from a summary of the fit. A column that is not used gets 0.

        Parameters
        ----------
        X : DataFrame or array of shape (n_samples, n_features), a dict or a list of dicts
        target_class : one of `classes_`, or None
            For a classifier, the class to explain. By default, each row's predicted one.

        Returns
        -------
        DataFrame of float, with the columns and index of X

        Examples
        --------
        >>> from sklearn.datasets import load_diabetes
        >>> from tabular_pretrain import MCLTransformer, PretrainedRegressor
        >>> X, y = load_diabetes(return_X_y=True, as_frame=True)
        >>> model = PretrainedRegressor(transformer=MCLTransformer(max_steps=5), max_steps=30)
        >>> parts = model.set_params(teachers=["linear"]).fit(X, y).explain(X[:3])
        >>> np.allclose(parts.sum(axis=1) + model.baseline_prediction_, model.predict(X[:3]))
        True
        """
        model, batch = self._traceable(ValueError), self._read(X)
        each = np.arange(len(batch.rows))
        predictions = self._predictions_of(batch).reshape(len(each), -1)
        outputs = predictions.argmax(axis=1)
        if target_class is not None:
            outputs[:] = self._target.output_of(target_class, type(self).__name__)
        references = self._typical(model).rows(_N_REFERENCES)
        parts = shapley_values(model, model.numbers(batch), outputs, references, model.sources)
        # The network is probed in float32, whose rounding error goes to each row's largest part.
        gains = (predictions - model(references).mean(axis=0))[each, outputs]
        parts[each, np.abs(parts).argmax(axis=1)] += gains - parts.sum(axis=1)

        labeled, schema = labeled_frame(X), model.front_end.schema
        given = batch.frame if labeled is None else labeled
        is_named = schema.is_named and labeled is not None
        names = [str(label) for label in given.columns] if is_named else list(schema.names)
        used = pd.DataFrame(parts, given.index, list(model.front_end.layout.columns))
        return used.reindex(columns=names, fill_value=0.0).set_axis(given.columns, axis=1)

    @property
    def baseline_prediction_(self) -> np.ndarray | float:
        """The mean prediction for the rows that `explain` compares with, by class if any."""
        check_is_fitted(self)
        model = self._served()
        baseline = model(self._typical(model).rows(_N_REFERENCES)).mean(axis=0)
        return baseline if self._target.shape else float(baseline[0])

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each column's share of how far predictions move when one takes another row's value."""
        model = self._traceable(AttributeError)
        typical, front_end = self._typical(model), model.front_end
        if typical.importances is None:
            columns = list(front_end.layout.columns)
            n_rows = int(np.clip(_CELLS_TO_PROBE // len(columns), _FEWEST_ROWS, _MOST_ROWS))
            moves = sensitivities(model, typical.rows(n_rows), model.sources)
            shares = pd.Series(moves / (moves.sum() or 1), columns)
            typical.importances = shares.reindex(front_end.schema.names, fill_value=0).to_numpy()
        return typical.importances.copy()

    def _traceable(self, error: type[Exception]) -> ServedModel:
        check_is_fitted(self)
        front_end = self._fitted_encoder.front_end
        names = set(front_end.schema.names)
        if strays := [name for name in front_end.layout.columns if name not in names]:
            raise error(
                f"The outputs {strays[:5]} of your preprocessor cannot be traced to columns of X "
                "by their names. Explain this model with shap, as in docs/explaining.md."
            )
        return self._served()

    def _typical(self, model: ServedModel) -> TypicalRows:
        if self._typical_rows is None:
            encoder, n_numbers = self._fitted_encoder, len(model.sources)
            self._typical_rows = TypicalRows.guessed(
                encoder.module.inputs, encoder.layout, n_numbers
            )
        return self._typical_rows
