"""What pretraining leaves behind: a front end, a trained net, and the features that they give."""

import copy
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Annotated, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from ..support.parts import Key, Part
from ..support.types import TableLike
from ..tables.frames import Schema, made_unique
from ..tables.front_end import FrontEnd
from ..tables.layout import Layout
from .layers.encoder import RowEncoder
from .layers.features import AnyFeatures, EmphasizedFeatures, FeaturesWithEstimates
from .layers.inference import in_blocks
from .nets.pretraining import PretrainingNet

# LightGBM refuses the characters of JSON in a column's name, and XGBoost refuses "[", "]" and "<".
# A line break or another control character would corrupt LightGBM's saved model.
_UNSAFE_CHARACTERS = re.compile(r'[][{}<:,"\x00-\x1f]')


def safe_feature_names(names: Iterable[str]) -> list[str]:
    """Return the names as LightGBM and XGBoost accept them, with a number after any repeat.

    >>> safe_feature_names(["city_Paris, TX", "age_<30", "age_[30", "a b", "a_b"])
    ['city_Paris_ TX', 'age__30', 'age__30.1', 'a b', 'a_b.1']
    """
    safe = (_UNSAFE_CHARACTERS.sub("_", name) for name in names)
    return made_unique(safe, key=lambda name: name.replace(" ", "_"))  # as LightGBM compares them


class FeatureNetwork(nn.Module):
    """Maps encoded rows, (n, n_slots), to a transformer's features, (n, n_features)."""

    def __init__(self, encoder: RowEncoder, features: nn.Module) -> None:
        super().__init__()
        self.encoder, self.features = encoder, features

    def forward(self, values: Tensor) -> Tensor:
        return self.features(self.encoder, values)


@dataclass(frozen=True)
class FittedEncoder(Part, kind="fitted_encoder"):
    """A fitted transformer passes a table through `front_end`, `module` and `features`.

    Attributes
    ----------
    net : PretrainingNet
        The trained skorch net, which stays on the device of the fit.
    features : torch module
        Makes the output columns from the encoder's layers. It is kept on the CPU.
    n_rows : int
        How many rows pretraining could draw on, in memory or on disk.
    names : list of str
        The names of the output columns. They are settled in the fit and saved, since the user's
        next step is fitted on them.
    pseudo_labels : DataFrame or None
        Contrastive Mixup's "pseudo_label" and "confidence" for each row of the pool.
    """

    front_end: Annotated[FrontEnd, Key("front_end")]
    net: Annotated[PretrainingNet, Key("net")]
    features: Annotated[AnyFeatures, Key("features")]
    n_rows: Annotated[int, Key("n_rows")]
    names: Annotated[list[str], Key("names")] = field(init=False)
    pseudo_labels: Annotated[pd.DataFrame | None, Key(None)] = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        object.__setattr__(self, "features", copy.deepcopy(self.features).cpu().eval())
        object.__setattr__(self, "names", safe_feature_names(self._raw_names()))

    def _raw_names(self) -> list[str]:
        """Return the names of the output columns, which may still hold any character of a level."""
        return self.features.names

    @property
    def schema(self) -> Schema:
        return self.front_end.schema

    @property
    def layout(self) -> Layout:
        return self.front_end.layout

    @property
    def module(self) -> RowEncoder:
        return self.net.module_

    @property
    def feature_network(self) -> FeatureNetwork:
        """Return the encoder and the features as one module, on the net's device."""
        device, features = self.net.device_, self.features
        if device != "cpu":
            features = copy.deepcopy(features).to(device)
        return FeatureNetwork(self.module.eval(), features)

    def features_of(self, values: np.ndarray) -> np.ndarray:
        """Return the features of encoded rows."""
        return in_blocks(self.feature_network, values, self.net.device_)

    def transform(self, X: TableLike, estimator_name: str) -> np.ndarray:
        """Return the features of a table as the user passed it."""
        return self.features_of(self.front_end.read(X, estimator_name).values)

    def feature_names(self, input_features: Iterable[object] | None = None) -> list[str]:
        """Return a name for each column of `transform`, as `get_feature_names_out` does."""
        names, schema = list(self.names), self.schema
        if input_features is None:
            return names
        given = tuple(schema.without_skipped(map(str, input_features)))
        if len(given) != len(schema.names):
            raise ValueError(
                "input_features should have length equal to the number of features "
                f"({len(schema.names)}), got {len(given)}."
            )
        if schema.has_text_names and given != schema.names:
            raise ValueError("input_features is not equal to feature_names_in_.")
        if schema.is_named or given == schema.names:
            return names
        renamed = dict(zip(schema.names, given, strict=True))
        parts = (name.partition("_") for name in names)
        return safe_feature_names(renamed.get(stem, stem) + bar + rest for stem, bar, rest in parts)

    def for_arrays_like(self, schema: Schema) -> Self:
        """Return the encoder so that it ignores the training-only columns of another fit's X."""
        if schema.skipped == self.schema.skipped:
            return self
        return replace(self, front_end=replace(self.front_end, schema=schema))

    def with_scaled_features(self, factors: np.ndarray) -> Self:
        """Return the encoder with each feature multiplied by its factor."""
        if (factors == 1).all():
            return self
        assert not isinstance(self.features, EmphasizedFeatures)
        scaled = EmphasizedFeatures(self.features, torch.tensor(factors).float())
        return replace(self, features=scaled)

    def for_a_linear_model(self, sample: np.ndarray) -> "FittedEncoder":
        """Return the encoder with the features of `passthrough="auto"`, not scaled by any labels.

        If it was fitted to give other features, these are made on the encoded rows `sample`.
        Estimates of training-only columns are left out, since they may have been learned from
        rows that have a label by now.
        """
        features = self.features
        while isinstance(features, EmphasizedFeatures | FeaturesWithEstimates):
            features = features.plain
        if "prototype" not in features.kinds:
            features = self.net.make_features(sample, "auto")
        return FittedEncoder(self.front_end, self.net, features, self.n_rows)
