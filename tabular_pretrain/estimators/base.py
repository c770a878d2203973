"""What every public estimator can do once it is fitted: report, be saved, and be exported."""

import copy
import os
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ..io.archive import save
from ..io.onnx.inputs import input_arrays, network_inputs
from ..model.model import Model
from ..model.targets.distribution import as_levels
from ..pretrain.encoder import FittedEncoder
from ..pretrain.layers.encoder import RowEncoder, savable
from ..support.files import replacing
from ..support.parts import Key, Part, State, keys_of
from ..support.types import FilePath, TableLike, Vector
from ..support.warning import warn_the_caller
from ..tables.frames import as_frame
from ..tables.front_end import FrontEnd

# An exported graph computes the first of these that the estimator has.
_OUTPUT_METHODS = ("transform", "predict_proba", "predict")


class Estimator(Part, BaseEstimator):
    """The base of the transformers and the predictors. A subclass gives `_fitted`."""

    __metadata_request__fit: ClassVar = {"X_unlabeled": True}

    _sklearn_output_config: Annotated[dict[str, str], Key("output")]
    _metadata_request: Annotated[object, Key(None)]

    @property
    def _fitted(self) -> Model | FittedEncoder:
        """Return the object that does the estimator's work, or raise `NotFittedError`."""
        raise NotImplementedError

    @property
    def _front_end(self) -> FrontEnd:
        return self._fitted.front_end

    @property
    def n_features_in_(self) -> int:
        """The number of columns of X in the fit."""
        return len(self._front_end.schema.names)

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The names of the columns of X in the fit, if they were all strings."""
        schema = self._front_end.schema
        if not schema.has_text_names:
            raise AttributeError(f"{type(self).__name__} was fitted without feature names.")
        return np.array(schema.names, dtype=object)

    @property
    def column_report_(self) -> pd.DataFrame:
        """A table that says how each column is read."""
        return self._front_end.report

    def check_rows(self, X: TableLike) -> pd.DataFrame:
        """Find the cells that are unlike those of the fit, in one row or in many.

        These are a level that the fit did not see, a number well outside its range or of a new
        sign, a missing value in a column that had none, and any cell that would be refused or
        warned about.

        Parameters
        ----------
        X : DataFrame or array of shape (n_samples, n_features), a dict or a list of dicts

        Returns
        -------
        DataFrame of bool, with the columns and index of X
        """
        return self._front_end.check_rows(X, type(self).__name__)

    def set_params(self, **parameters: Any) -> Self:
        """Set parameters, which take effect in the next fit.

        A `text_encoder` folder takes effect at once, if it holds the same files as the last fit's.

        Returns
        -------
        self
        """
        super().set_params(**parameters)
        for name, value in parameters.items():
            is_folder = isinstance(value, str | os.PathLike)
            if name.rpartition("__")[2] == "text_encoder" and is_folder and self._is_fitted:
                reader = self._front_end.text_reader
                for embedding in ((reader and reader.embeddings) or {}).values():
                    embedding.relocate(Path(value).expanduser())
        return self

    def save(self, path: FilePath) -> None:
        """Write the fitted estimator to one file, which `tabular_pretrain.load` opens.

        Unlike a pickle, the file opens in later releases and runs no code. An existing file is
        replaced only once the new one is whole. docs/saving.md says what the file holds.

        Parameters
        ----------
        path : str or path
        """
        check_is_fitted(self)
        warn_of_rare_values([self])
        save(self, path)

    def to_onnx(
        self,
        path: FilePath,
        *,
        levels_from: TableLike | None = None,
        output_classes: bool = False,
        quantiles: Vector | None = None,
    ) -> None:
        """Write one ONNX file, which runs without Python. This needs the extra `onnx`.

        The graph has an input for each column in use, named as the column. It has one output:
        `probabilities`, `prediction` or `features`. See docs/guide/serve.md.

        Parameters
        ----------
        path : str or path
        levels_from : DataFrame or None
            The rows of the fit. They are needed only for a file that version 0.1 saved with a
            category of over 100 levels, since it holds only hashes of the less frequent ones.
        output_classes : bool
            Whether a classifier gets a second output, `classes`, in the order of the
            probabilities. They are always in the metadata, but onnxruntime-web cannot read that.
        quantiles : list of float, or None
            Gives a regressor a second output, `quantiles`, which is `predict_quantiles` at these
            levels. `[0.05, 0.95]` gives the 90% interval.

        Examples
        --------
        >>> model.to_onnx("model.onnx")  # doctest: +SKIP
        >>> session = onnxruntime.InferenceSession("model.onnx")  # doctest: +SKIP
        >>> (output,) = session.run(None, model.onnx_inputs(X))  # doctest: +SKIP
        """
        fitted, name = self._fitted, type(self).__name__
        if not (find_spec("onnx") and find_spec("onnxscript")):
            raise ImportError(
                "to_onnx needs onnx and onnxscript: run `pip install onnx onnxscript`, or install "
                "this package with its extra `onnx`."
            )
        from ..io.onnx.export import onnx_model

        method = next(each for each in _OUTPUT_METHODS if hasattr(self, each))
        if output_classes and method != "predict_proba":
            raise ValueError(f"output_classes needs a classifier, not {name}.")
        if quantiles is not None and not hasattr(self, "predict_quantiles"):
            raise ValueError(f"quantiles needs a regressor, not {name}.")
        methods = [method] if quantiles is None else [method, "predict_quantiles"]
        for each in methods:
            if not getattr(self, each).__module__.startswith("tabular_pretrain."):
                raise ValueError(f"Your own {name}.{each} cannot go inside an ONNX graph.")
        levels = None if quantiles is None else as_levels(quantiles)
        table = None if levels_from is None else as_frame(levels_from, "levels_from")[0]
        with replacing(path) as file:
            file.write(onnx_model(fitted, table, output_classes, levels).SerializeToString())

    def onnx_inputs(self, X: TableLike) -> dict[str, np.ndarray]:
        """Return X as the inputs of the graph that `to_onnx` writes.

        Cells are read as in any other call, so "50 kg" becomes 50.0, and a date its seconds.

        Parameters
        ----------
        X : DataFrame or array of shape (n_samples, n_features), a dict or a list of dicts

        Returns
        -------
        dict of arrays, by column
            Each has the shape (n_samples, 1), or is wider for the numbers that stand for a text.

        Examples
        --------
        >>> import pandas as pd
        >>> from tabular_pretrain import MCLTransformer
        >>> X = pd.DataFrame({"load": ["50 kg", "72 kg"], "shop": ["Bonn", None]})
        >>> MCLTransformer(max_steps=2).fit(pd.concat([X] * 5)).onnx_inputs(X[1:])
        {'load': array([[72.]]), 'shop': array([['']], dtype=object)}
        """
        rows = self._front_end.read(X, type(self).__name__)
        return input_arrays(network_inputs(self._fitted), rows)

    def to_state(self) -> State:
        """Return what `save` writes: the parameters, the fitted state, and any other attributes."""
        built = None
        if self._is_fitted:
            built = getattr(self._fitted, "encoder", self._fitted).module  # type: ignore[union-attr]
        own = with_built_encoder(self, built)
        parameters = own.get_params(deep=False)
        known = keys_of(type(self)).keys() | parameters
        others = {name: value for name, value in vars(own).items() if name not in known}
        return {"parameters": parameters, "attributes": others} | super().to_state()

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Rebuild the estimator that `to_state` describes."""
        estimator, others = cls.constructed(state.pop("parameters")), state.pop("attributes")
        estimator.__dict__ |= others | cls.attributes_in(state)
        return estimator

    @property
    def _is_fitted(self) -> bool:
        raise NotImplementedError

    def __sklearn_is_fitted__(self) -> bool:
        return self._is_fitted

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def warn_of_rare_values(saved: Iterable[Estimator]) -> None:
    """Warn if any of the fitted estimators that go into a file may give away a rare value."""
    if any(each._front_end.may_hold_rare_values for each in saved):
        warn_the_caller(
            "An earlier release fitted this model, and it may have learned words or levels from "
            "fewer than five rows. They stay in the file: only a new fit removes them."
        )


def with_built_encoder(estimator: Any, built: RowEncoder | None) -> Any:
    """Return a copy in which an `encoder` that cannot be saved is replaced by what it built."""
    estimator = copy.copy(estimator)
    if "encoder" in vars(estimator):
        estimator.encoder = savable(estimator.encoder, built)
    if isinstance(getattr(estimator, "transformer", None), Estimator):
        estimator.transformer = with_built_encoder(estimator.transformer, built)
    return estimator
