"""What every public estimator can do."""

import copy
import os
from pathlib import Path
from typing import Annotated, Any, Self

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from .. import io as saving
from ..pretrain.layers.encoder import RowEncoder, savable
from ..support.parts import Key, Part, State, keys_of
from ..support.types import FilePath


class SavableEstimator(Part, BaseEstimator):
    _sklearn_output_config: Annotated[dict[str, str], Key("output")]
    _metadata_request: Annotated[object, Key(None)]

    def save(self, path: FilePath) -> None:
        """Write the fitted estimator to one file, which `tabular_pretrain.load` opens.

        Unlike a pickle, it opens in later releases and runs no code. It holds no pseudo-labels, and
        no training rows unless your own `preprocessor` keeps some. An existing file
        is replaced only once the new one is whole.

        It does hold words from text columns, the names of frequent levels, and a predictor's
        held-out predictions. See docs/saving.md.

        Parameters
        ----------
        path : str or path
        """
        check_is_fitted(self)
        saving.save(self, path)

    def set_params(self, **parameters: Any) -> Self:
        """Set parameters, which take effect in the next fit.

        A `text_encoder` folder takes effect at once if it holds the files of the last fit's.

        Returns
        -------
        self
        """
        super().set_params(**parameters)
        for name, value in parameters.items():
            if name.rpartition("__")[2] == "text_encoder" and isinstance(value, str | os.PathLike):
                self._relocate_text_encoder(Path(value).expanduser())
        return self

    def _relocate_text_encoder(self, folder: Path) -> None:
        encoder = getattr(getattr(self, "transformer_", self), "fitted_encoder_", None)
        if encoder and (reader := encoder.front_end.text_reader) and reader.embeddings:
            for embedding in reader.embeddings.values():
                embedding.relocate(folder)

    def to_state(self) -> State:
        net = getattr(getattr(self, "transformer_", self), "net_", None)
        own = _with_built_encoder(self, None if net is None else net.module_)
        parameters = own.get_params(deep=False)
        known = keys_of(type(self)).keys() | parameters
        others = {name: value for name, value in vars(own).items() if name not in known}
        return {"parameters": parameters, "attributes": others} | super().to_state()

    @classmethod
    def from_state(cls, state: State) -> Self:
        estimator, others = cls.constructed(state.pop("parameters")), state.pop("attributes")
        estimator.__dict__ |= others | cls.attributes_in(state)
        return estimator


def _with_built_encoder(estimator: Any, built: RowEncoder | None) -> Any:
    estimator = copy.copy(estimator)
    if "encoder" in vars(estimator):
        estimator.encoder = savable(estimator.encoder, built)
    if isinstance(getattr(estimator, "transformer", None), SavableEstimator):
        estimator.transformer = _with_built_encoder(estimator.transformer, built)
    return estimator
