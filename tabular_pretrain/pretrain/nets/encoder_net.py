"""The base class of all nets, which builds an encoder, heads and an optimiser for the data."""

import copy
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import torch
from sklearn.base import TransformerMixin
from sklearn.utils import check_array, check_random_state
from skorch import NeuralNet
from skorch.history import History
from torch import Tensor, nn

from ...support.parameters import Rule, check_parameters
from ...support.parts import Part, State, keys_of
from ...support.slicing import sample_rows
from ...support.types import Seed, TableLike
from ...tables.layout import Layout
from ..layers.devices import resolve_precision, seeded
from ..layers.encoder import EncoderLike, RowEncoder, savable
from ..layers.inference import in_blocks
from ..layers.inputs import InputEncoding
from .batches import Stream
from .checkpoint import Checkpoint
from .loop import TrainingLoop
from .schedule import StepSchedule

AUTO_MAX_STEPS = 1000  # for max_steps="auto"; they take a few seconds
# After this many passes over a small table, the net would only memorise it.
_AUTO_MAX_PASSES = 200
# With hidden_layer_sizes="auto", a layer has about one unit for each slot, within these limits.
AUTO_WIDTHS = 96, 256
N_ROWS_FOR_STATISTICS = 10_000  # enough for quantiles and covariances


@dataclass(kw_only=True, repr=False, eq=False)
class EncoderNet(Part, TransformerMixin, TrainingLoop):
    """A net that trains an encoder, `module_`, together with the layers of one task, `heads_`.

    A subclass is a dataclass that adds its own parameters, and overrides `make_heads` and
    `batch_loss`. It may also override these hooks:

    - `make_encoder` and `parameter_groups`, for what is trained;
    - `get_split_datasets` and `training_batches`, for what it is trained on;
    - `n_steps_for`, `holds_out` and `make_schedule`, for how long;
    - `task_state` and `set_task_state`, for what else a checkpoint must hold.
    """

    # The rules for the parameters that only this net has. Others are in `parameters.RULES`.
    own_rules: ClassVar[Mapping[str, Rule]] = {}
    # Parameters that other models computed. They vary between machines, so checkpoints skip them.
    computed_parameters: ClassVar[tuple[str, ...]] = ()

    layout: Layout | None = None
    encoder: EncoderLike | None = None
    hidden_layer_sizes: Sequence[int] | str = (256, 256)
    numeric_encoding: str = "auto"
    learning_rate: float = 0.008
    batch_size: int = 256
    max_steps: int | str = "auto"
    max_time: float | None = None
    precision: str = "auto"
    device: str | torch.device = "auto"
    callbacks: Sequence[object] | None = None
    warm_start: bool = False
    random_state: Seed = None
    verbose: int = 0

    def __post_init__(self) -> None:
        super().__init__(
            module=RowEncoder,
            criterion=nn.Identity,
            optimizer=torch.optim.AdamW,
            train_split=None,
            batch_size=self.batch_size,
            device=self.device,
            callbacks=self.callbacks,
            warm_start=self.warm_start,
            verbose=self.verbose,
        )

    @property
    def layer_sizes(self) -> Sequence[int]:
        """Return `hidden_layer_sizes` as numbers, working out "auto" from the table's width."""
        if not isinstance(self.hidden_layer_sizes, str):
            return self.hidden_layer_sizes
        n_slots = len(self.layout.names) if self.layout else self.n_features_in_
        return (int(np.clip(32 * math.ceil(n_slots / 32), *AUTO_WIDTHS)),) * 2

    def make_encoder(self) -> EncoderLike | None:
        """Return what builds the encoder, or None for the plain MLP."""
        return self.encoder

    def make_heads(self) -> nn.ModuleDict:
        """Return the layers that only the task needs. `module_` has been built by then."""
        raise NotImplementedError

    def initialize(self, X: TableLike | None = None, y: np.ndarray | None = None) -> Self:
        """Build the network. `X` is needed, since its columns decide the input encoding."""
        check_parameters(self, self.get_params(deep=False))
        if X is None:
            raise ValueError("The input encoding depends on the data: call initialize(X) or fit.")
        self.initialized_ = False
        rows = self._check_rows(X, min_rows=2)
        self.n_features_in_ = rows.shape[1]
        self.seed_ = int(check_random_state(self.random_state).randint(2**31))
        self.n_steps_ = 0
        self._sample = sample_rows(rows, N_ROWS_FOR_STATISTICS)
        try:
            with self._on_device(self.device), seeded(self.seed_, self.device_):
                self.precision_ = resolve_precision(self.precision, self.device_)
                super().initialize()
        finally:
            del self._sample
        return self

    def to_state(self) -> State:
        """Return what a model file holds of the net, which leaves out the optimiser."""
        keys, parameters = keys_of(type(self)), self.get_params(deep=False)
        parameters = {name: value for name, value in parameters.items() if name not in keys}
        if "encoder" in parameters:
            parameters["encoder"] = savable(self.encoder, self.module_)
        history = json.dumps(self.history.to_list())
        return {"parameters": parameters, "history": history} | super().to_state()

    @classmethod
    def from_state(cls, state: State) -> Self:
        """Return the saved net on the CPU, with a fresh optimiser."""
        parameters, history = state.pop("parameters"), json.loads(state.pop("history"))
        fitted = cls.attributes_in(state)
        keyed = {name: fitted.pop(name) for name in list(fitted) if not name.endswith("_")}
        net = cls.constructed(parameters | keyed)
        # skorch accepts modules only from `initialize_module`, which will take them from here.
        net._loaded_attributes = fitted
        with net._on_device("cpu"):
            NeuralNet.initialize(net)
        net.history = History(history)
        net.module_.eval()
        return net

    def initialize_module(self) -> Self:
        """Build `module_` and `heads_`, or take those that `from_state` has loaded."""
        if loaded := self.__dict__.pop("_loaded_attributes", None):
            for name, value in loaded.items():
                setattr(self, name, value)
            return self
        if isinstance(self.encoder, RowEncoder):  # another net's `module_`, to go on training
            self.module_ = copy.deepcopy(self.encoder).cpu()
        else:
            layout = self.layout or Layout.of_numbers(self.n_features_in_)
            inputs = InputEncoding(self._sample, layout, self.numeric_encoding)
            self.module_ = RowEncoder(inputs, self.make_encoder(), self.layer_sizes).float()
        self.heads_ = self.make_heads().float()
        return self

    def initialize_optimizer(self, triggered_directly: Any = None) -> Self:
        self.optimizer_ = self.optimizer(self.parameter_groups(), self.learning_rate, fused=True)
        return self

    def _check_rows(self, X: TableLike, min_rows: int) -> np.ndarray:
        rows = check_array(X, dtype=np.float32, order="C", ensure_min_samples=min_rows)
        n_expected = len(self.layout.names) if self.layout else rows.shape[1]
        if self.initialized_:
            n_expected = self.n_features_in_
        if rows.shape[1] != n_expected:
            raise ValueError(
                f"X has {rows.shape[1]} features, but {type(self).__name__} is expecting "
                f"{n_expected} features as input."
            )
        return rows

    def fit(
        self,
        X: TableLike,
        y: np.ndarray | None = None,
        *,
        checkpoint: Checkpoint | None = None,
        stream: Stream | None = None,
    ) -> Self:
        """Pretrain on `X`, a numeric array of shape (n_rows, n_features).

        `checkpoint` and `stream` are for the estimators' internal use.
        """
        return self._train(X, y, self.warm_start, checkpoint, stream)

    def partial_fit(self, X: TableLike, y: np.ndarray | None = None) -> Self:
        """Train for another `max_steps`, from the current weights."""
        return self._train(X, y, True, None, None)

    def _train(
        self,
        X: TableLike,
        y: np.ndarray | None,
        is_warm: bool,
        checkpoint: Checkpoint | None,
        stream: Stream | None,
    ) -> Self:
        if is_warm and self.initialized_:
            check_parameters(self, self.get_params(deep=False))
        else:
            self.initialize(X, y)
        rows = self._check_rows(X, min_rows=2)
        self._run(rows, y, self.make_schedule(rows, y), checkpoint, stream)
        return self

    def make_schedule(self, rows: np.ndarray, y: np.ndarray | None) -> StepSchedule:
        """Return the schedule for one call of `fit` or `partial_fit` on these rows."""
        return StepSchedule(self.n_steps_for(rows, y), self.max_time)

    def n_steps_for(self, rows: np.ndarray, y: np.ndarray | None) -> int:
        """Return `max_steps` as a number, working out "auto" from the rows."""
        if not isinstance(self.max_steps, str):
            return int(self.max_steps)
        return min(AUTO_MAX_STEPS, _AUTO_MAX_PASSES * math.ceil(len(rows) / self.batch_size))

    def transform(self, X: TableLike) -> np.ndarray:
        """Return the encoder's output, float32 of shape (n_rows, width)."""
        self.check_is_fitted()
        was_training = self.module_.training  # a callback may call this within an epoch
        embedding = in_blocks(self.module_.eval(), self._check_rows(X, min_rows=1), self.device_)
        self.module_.train(was_training)
        return embedding

    def forward_iter(
        self, X: TableLike, training: bool = False, device: str = "cpu"
    ) -> Iterable[Tensor]:
        yield torch.from_numpy(self.transform(X)).to(device)
