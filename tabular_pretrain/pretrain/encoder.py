"""The one owner of what pretraining leaves behind."""

import copy
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Protocol, Self

import numpy as np
import torch

from ..support.parts import Key, Part
from ..support.types import TableLike
from ..tables.drift import Rows
from ..tables.frames import Schema, made_unique
from ..tables.front_end import FrontEnd
from ..tables.layout import Layout
from ..tables.unlabeled import UnlabeledRows
from .layers.encoder import RowEncoder
from .layers.features import EmphasizedFeatures, Features, TwoStageFeatures
from .layers.inference import in_blocks
from .nets.encoder_net import EncoderNet
from .nets.pretraining import PretrainingNet


class LearnedFromLabels(Protocol):
    """Further features, which a higher floor makes."""

    @property
    def names(self) -> list[str]: ...

    @property
    def net(self) -> EncoderNet: ...

    def features(self, encoder: "FittedEncoder", batch: Rows) -> np.ndarray:
        """The encoder's own, and then these."""


@dataclass(frozen=True)
class FittedEncoder(Part, kind="fitted_encoder"):
    """Table -> `front_end` -> compact rows -> `module` -> `features`."""

    front_end: Annotated[FrontEnd, Key("front_end")]
    net: Annotated[PretrainingNet, Key("net")]
    features: Annotated[
        Features | TwoStageFeatures | EmphasizedFeatures, Key("features")
    ]  # always on the CPU
    n_rows: Annotated[int, Key("n_rows")]  # that it could draw on
    fine_tuned: Annotated[LearnedFromLabels | None, Key("fine_tuned")] = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "features", copy.deepcopy(self.features).cpu())

    @property
    def schema(self) -> Schema:
        return self.front_end.schema

    @property
    def layout(self) -> Layout:
        return self.front_end.layout

    @property
    def module(self) -> RowEncoder:
        return self.net.module_

    def transform(self, X: TableLike, estimator_name: str) -> np.ndarray:
        batch = self.read(X, estimator_name)
        if self.fine_tuned is None:
            return self.features_of(batch.rows)
        return self.fine_tuned.features(self, batch)

    def read(self, X: TableLike, estimator_name: str) -> Rows:
        if isinstance(X, UnlabeledRows):
            raise TypeError(
                f"{estimator_name} needs a table here, not {X!r}. A fitted transformer embeds files with "
                "transform_parquet."
            )
        return self.front_end.read(X, estimator_name)

    def features_of(self, rows: np.ndarray) -> np.ndarray:
        """Of compact rows, without those of `fine_tuned`."""
        device, features = self.net.device_, self.features
        if device != "cpu":
            features = copy.deepcopy(features).to(device)
        return in_blocks(partial(features, self.module.eval()), rows, device)

    def move_to(self, device: str) -> None:
        for net in (self.net, *([self.fine_tuned.net] if self.fine_tuned else [])):
            net.move_to(device)

    def emphasizing(self, factors: np.ndarray) -> Self:
        if (factors == 1).all():
            return self
        assert not isinstance(self.features, EmphasizedFeatures)
        return replace(
            self, features=EmphasizedFeatures(self.features, torch.tensor(factors).float())
        )

    def for_a_linear_head(self, sample: np.ndarray) -> Self:
        """With those features; `sample` scales them if it was fitted to give other ones."""
        if "prototype" in self.features.kinds:  # without an emphasis that may be for another target
            return replace(self, features=getattr(self.features, "plain", self.features))
        return replace(self, features=self.net.make_features(sample, "auto"))

    def feature_names(self, input_features: Iterable[object] | None = None) -> list[str]:
        names, schema = self.features.names, self.schema
        if input_features is not None:
            given = tuple(str(name) for name in input_features)
            if len(given) != len(schema.names):
                raise ValueError(
                    "input_features should have length equal to the number of features "
                    f"({len(schema.names)}), got {len(given)}."
                )
            if schema.has_text_names and given != schema.names:
                raise ValueError("input_features is not equal to feature_names_in_.")
            if not schema.is_named:
                renamed = dict(zip(schema.names, given, strict=True))
                parts = (name.partition("_") for name in names)
                names = [renamed.get(column, column) + bar + rest for column, bar, rest in parts]
        return made_unique([*names, *(self.fine_tuned.names if self.fine_tuned else ())])
