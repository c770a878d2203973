"""`to_onnx` and `onnx_inputs`, for every public estimator."""

from importlib.util import find_spec

import numpy as np
from sklearn.utils.validation import check_is_fitted

from ..io.onnx.inputs import input_arrays
from ..model.served import ServedModel
from ..support.files import replacing
from ..support.types import FilePath, TableLike
from ..tables.frames import as_frame

_OUTPUT_METHODS = ("transform", "predict_proba", "predict")


class OnnxMixin:
    def _served(self) -> ServedModel:
        raise NotImplementedError

    def to_onnx(
        self, path: FilePath, *, levels_from: TableLike | None = None, output_classes: bool = False
    ) -> None:
        """Write one ONNX file, which runs without Python. This needs the extra `onnx`.

        It has an input for each column in use, named as the column, and one output:
        `probabilities`, `prediction` or `features`. See docs/serving.md.

        Parameters
        ----------
        path : str or path
        levels_from : DataFrame or None
            The rows of the fit, needed after `load` if a category has over 100 levels: a saved
            model holds only hashes of those beyond the most frequent.
        output_classes : bool
            Whether a classifier gets a second output, `classes`, in the order of the
            probabilities. They are always in the metadata, but onnxruntime-web cannot read that.

        Examples
        --------
        >>> model.to_onnx("model.onnx")  # doctest: +SKIP
        >>> session = onnxruntime.InferenceSession("model.onnx")  # doctest: +SKIP
        >>> (output,) = session.run(None, model.onnx_inputs(X))  # doctest: +SKIP
        """
        check_is_fitted(self)
        if not (find_spec("onnx") and find_spec("onnxscript")):
            raise ImportError(
                "to_onnx needs onnx and onnxscript: run `pip install onnx onnxscript`, or install "
                "this package with its extra `onnx`."
            )
        from ..io.onnx.classes import add_classes_metadata, add_classes_output
        from ..io.onnx.export import onnx_model

        self._refuse_own_output()
        classes = self.classes_ if hasattr(self, "predict_proba") else None  # type: ignore[attr-defined]
        if output_classes and classes is None:
            raise ValueError(f"output_classes needs a classifier, not {type(self).__name__}.")
        table = None if levels_from is None else as_frame(levels_from, "levels_from")[0]
        with replacing(path) as file:
            model = onnx_model(self._served(), table)
            if classes is not None:
                add_classes_metadata(model, classes)
                if output_classes:
                    add_classes_output(model, classes)
            file.write(model.SerializeToString())

    def _refuse_own_output(self) -> None:
        method = next(name for name in _OUTPUT_METHODS if hasattr(self, name))
        if not getattr(self, method).__module__.startswith("tabular_pretrain."):
            raise ValueError(
                f"Your own {type(self).__name__}.{method} cannot go inside an ONNX graph."
            )

    def onnx_inputs(self, X: TableLike) -> dict[str, np.ndarray]:
        """Return X as the inputs of the graph that `to_onnx` writes.

        Cells are read as in any other call, so "50 kg" becomes 50.0, and a date its seconds.

        Parameters
        ----------
        X : DataFrame or array of shape (n_samples, n_features), a dict or a list of dicts

        Returns
        -------
        dict of arrays, by column
            Each of shape (n_samples, 1); or wider for the numbers that stand for a text.

        Examples
        --------
        >>> import pandas as pd
        >>> from tabular_pretrain import MCLTransformer
        >>> X = pd.DataFrame({"load": ["50 kg", "72 kg"], "shop": ["Bonn", None]})
        >>> MCLTransformer(max_steps=2).fit(X).onnx_inputs(X[1:])
        {'load': array([[72.]]), 'shop': array([['']], dtype=object)}
        """
        check_is_fitted(self)
        model = self._served()
        return input_arrays(model, model.front_end.read(X, type(self).__name__))
