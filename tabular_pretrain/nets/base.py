"""The one training loop."""

import copy
import math
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import TransformerMixin
from sklearn.utils import check_array, check_random_state
from skorch.callbacks import EarlyStopping, EpochTimer, LRScheduler, PassthroughScoring
from skorch.history import History
from skorch.utils import TeeGenerator
from torch import Tensor, nn

from .._parameters import check_parameters
from ..nn.encoder import Encoder, RowEncoder
from ..nn.features import Features
from ..nn.hardware import resolve_precision, seeded
from ..nn.inference import in_blocks
from ..nn.inputs import InputEncoding
from ..preprocessing.layout import Layout
from .adapter import ExplicitNet
from .batches import shuffled_batches
from .budget import Budget
from .callbacks import HeldOutStopping, StepBar
from .checkpoint import Checkpoint

STEPS_PER_EPOCH = 100
_AUTO_MAX_STEPS, _AUTO_MAX_PASSES = 1000, 200
_MIN_ROWS_TO_HOLD_OUT, _MAX_HELD_OUT = 500, 1024


def sample_of(rows: np.ndarray, n_rows: int = 10_000) -> np.ndarray:
    """By default, enough of the rows to estimate quantiles and covariances from."""
    if len(rows) <= n_rows:
        return rows
    return rows[np.random.default_rng(0).choice(len(rows), n_rows, replace=False)]


class PretrainingNet(TransformerMixin, ExplicitNet):
    """Train an encoder on a pretext task. A subclass gives `make_heads` and `batch_loss`.

    An epoch is `STEPS_PER_EPOCH` steps whatever the number of rows, and has a seed of its own.
    """

    def __init__(
        self,
        *,
        layout: Layout | None,
        encoder: Encoder | None,
        hidden_layer_sizes: Sequence[int],
        numeric_encoding: str,
        learning_rate: float,
        batch_size: int,
        max_steps: int | str,
        max_time: float | None,
        early_stopping: bool,
        precision: str,
        device: str | torch.device,
        callbacks: Any,
        warm_start: bool,
        random_state: Any,
        verbose: int,
    ) -> None:
        super().__init__(
            module=RowEncoder,
            criterion=nn.Identity,
            optimizer=torch.optim.AdamW,
            train_split=None,
            batch_size=batch_size,
            device=device,
            callbacks=callbacks,
            warm_start=warm_start,
            verbose=verbose,
        )
        self.layout = layout
        self.encoder = encoder
        self.hidden_layer_sizes = hidden_layer_sizes
        self.numeric_encoding = numeric_encoding
        self.learning_rate = learning_rate
        self.max_steps = max_steps
        self.max_time = max_time
        self.early_stopping = early_stopping
        self.precision = precision
        self.random_state = random_state

    def make_encoder(self) -> Encoder | None:
        """Return what builds the encoder, or None for the plain MLP."""
        return self.encoder

    def make_heads(self) -> nn.ModuleDict:
        """Return the layers that only the pretext task needs."""
        raise NotImplementedError

    def batch_loss(self, batch: Any, training: bool) -> Tensor:
        """Return the loss on a batch of compact rows."""
        raise NotImplementedError

    def parameter_groups(self) -> list[dict[str, Any]]:
        return [{"params": [parameter for _, parameter in self.get_all_learnable_params()]}]

    def get_default_callbacks(self) -> list[tuple[str, Any]]:
        return [
            ("epoch_timer", EpochTimer()),
            ("train_loss", PassthroughScoring(name="train_loss", on_train=True)),
            ("valid_loss", PassthroughScoring(name="valid_loss")),
            ("held_out_stopping", HeldOutStopping()),
            ("step_bar", StepBar()),
        ]

    def initialize(self, X: Any = None, y: Any = None) -> Self:
        """Build the network. `X` is needed, since its columns decide the input encoding."""
        check_parameters(self, self.get_params(deep=False))
        if X is None:
            raise ValueError("The input encoding depends on the data: call initialize(X) or fit.")
        self.initialized_ = False
        rows = self._check_rows(X, min_rows=2)
        self.n_features_in_ = rows.shape[1]
        self.seed_ = int(check_random_state(self.random_state).randint(2**31))
        self.n_steps_ = 0
        self._sample = sample_of(rows)
        try:
            with self._device_resolved(), seeded(self.seed_, self.device_):
                self.precision_ = resolve_precision(self.precision, self.device_)
                super().initialize()
        finally:
            del self._sample
        return self

    def restore(self, fitted: dict[str, Any], history: list[Any]) -> Self:
        """Become a trained net on the CPU, with a fresh optimiser."""
        self.device_ = "cpu"
        self._initialize_virtual_params()._initialize_callbacks()
        with self._current_init_context("module"):
            for name, value in fitted.items():
                setattr(self, name, value)
        with self._current_init_context("criterion"):
            self.initialize_criterion()
        self._initialize_optimizer()
        self.history, self.initialized_ = History(history), True
        return self

    def initialize_module(self) -> Self:
        if isinstance(self.encoder, RowEncoder):  # another net's `module_`, to go on training
            self.module_ = copy.deepcopy(self.encoder).cpu()
        else:
            layout = self.layout or Layout.of_numbers(self.n_features_in_)
            inputs = InputEncoding(self._sample, layout, self.numeric_encoding)
            self.module_ = RowEncoder(inputs, self.make_encoder(), self.hidden_layer_sizes).float()
        self.heads_ = self.make_heads().float()
        return self

    def initialize_optimizer(self, triggered_directly: Any = None) -> Self:
        self.optimizer_ = self.optimizer(self.parameter_groups(), self.learning_rate, fused=True)
        return self

    def _check_rows(self, X: Any, min_rows: int) -> np.ndarray:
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

    def fit(self, X: Any, y: Any = None, *, checkpoint: Checkpoint | None = None) -> Self:
        """Pretrain on `X`, a numeric array of shape (n_rows, n_features)."""
        if not (self.warm_start and self.initialized_):
            self.initialize(X, y)
        return self._train(X, y, checkpoint)

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Train for another `max_steps`, from the current weights."""
        if not self.initialized_:
            self.initialize(X, y)
        return self._train(X, y, None)

    def _train(self, X: Any, y: Any, checkpoint: Checkpoint | None) -> Self:
        check_parameters(self, self.get_params(deep=False))
        rows = self._check_rows(X, min_rows=2)
        self.budget_ = Budget(self.n_steps_for(rows, y), self.max_time)
        for group, wanted in zip(
            self.optimizer_.param_groups, self.parameter_groups(), strict=True
        ):
            group["peak_lr"] = wanted.get("lr", self.learning_rate)
        self.notify("on_train_begin", X=rows, y=y)
        try:
            with torch.enable_grad():
                self.fit_loop(rows, y, checkpoint)
        except KeyboardInterrupt:
            # skorch's EarlyStopping ends training this way. Anything else is the user's Ctrl-C.
            stoppers = [each for _, each in self.callbacks_ if isinstance(each, EarlyStopping)]
            if not any(stopper.misses_ >= stopper.patience for stopper in stoppers):
                raise
        finally:
            for _, callback in self.callbacks_:
                if isinstance(callback, StepBar):
                    callback.close()
        self.notify("on_train_end", X=rows, y=y)
        self.optimizer_.zero_grad()
        self.module_.eval()
        return self

    def n_steps_for(self, rows: np.ndarray, y: Any) -> int:
        if not isinstance(self.max_steps, str):
            return int(self.max_steps)
        return min(_AUTO_MAX_STEPS, _AUTO_MAX_PASSES * math.ceil(len(rows) / self.batch_size))

    def get_split_datasets(self, X: np.ndarray, y: Any = None) -> tuple[Any, Tensor | None]:
        """Return the rows to train on and the held-out ones, on the device."""
        if not self.early_stopping or len(X) < _MIN_ROWS_TO_HOLD_OUT:
            return self.to_device(X), None
        order = np.random.default_rng(self.seed_).permutation(len(X))
        held_out, kept = np.split(order, [min(len(X) // 10, _MAX_HELD_OUT)])
        return self.to_device(X[kept]), self.to_device(X[held_out])

    def to_device(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(np.require(array, requirements="W"), device=self.device_)

    def training_batches(self, dataset: Any, n_batches: int) -> Iterable[Any]:
        return shuffled_batches(dataset, int(self.batch_size), n_batches)

    def fit_loop(self, X: np.ndarray, y: Any = None, checkpoint: Checkpoint | None = None) -> Self:
        train, held_out = self.get_split_datasets(X, y)
        if checkpoint:
            checkpoint.resume(self, train)
        while not self.budget_.is_spent:
            with seeded(self.seed_ + 1 + self.n_steps_, self.device_):
                self.notify("on_epoch_begin", dataset_train=train, dataset_valid=held_out)
                n_batches = min(STEPS_PER_EPOCH, self.budget_.max_steps - self.budget_.n_steps)
                self.run_single_epoch(self.training_batches(train, n_batches), training=True)
                self.history.record("n_steps", self.n_steps_)
                if held_out is not None:
                    with seeded(self.seed_, self.device_):  # the same masks every time
                        self.run_single_epoch(held_out.split(int(self.batch_size)), training=False)
                self.notify("on_epoch_end", dataset_train=train, dataset_valid=held_out)
            if checkpoint:
                checkpoint.save(self, train)
        return self

    def task_state(self, dataset: Any) -> dict[str, Any]:
        """What a checkpoint must hold beside weights and steps: tensors and plain values."""
        return {}

    def set_task_state(self, dataset: Any, state: dict[str, Any]) -> None:
        pass

    def run_single_epoch(self, batches: Iterable[Any], training: bool) -> None:
        prefix = "train" if training else "valid"
        self.module_.train(training)
        self.heads_.train(training)
        losses, records = [], []
        for batch in batches:
            pair = batch, None  # skorch's callbacks expect an X and a y
            self.notify("on_batch_begin", batch=pair, training=training)
            step = self.train_step(batch) if training else self.validation_step(batch)
            losses.append(step["loss"].detach())
            records.append(self.history[-1]["batches"][-1])
            records[-1].update({f"{prefix}_loss": losses[-1], f"{prefix}_batch_size": len(batch)})
            self.notify("on_batch_end", batch=pair, y_pred=None, training=training, **step)
            if training and self.budget_.is_spent:
                break
        # Read once an epoch: reading a loss makes the host wait for the device.
        values = torch.stack(losses).tolist()
        for record, value in zip(records, values, strict=True):
            record[f"{prefix}_loss"] = value
        self.history.record(f"{prefix}_batch_count", len(values))
        if not all(map(math.isfinite, values)):
            raise FloatingPointError(
                f"The loss diverged within {self.n_steps_} steps. Lower learning_rate, which is "
                f"{self.learning_rate}, or scale the inputs if you prepared them yourself."
            )

    def train_step(self, batch: Any) -> dict[str, Tensor]:
        if not any(isinstance(callback, LRScheduler) for _, callback in self.callbacks_):
            factor = self.budget_.learning_rate_factor
            for group in self.optimizer_.param_groups:
                group["lr"] = factor * group["peak_lr"]
        self.optimizer_.zero_grad()
        device_type = torch.device(self.device_).type
        with torch.autocast(device_type, torch.bfloat16, self.precision_ == "bfloat16"):
            loss = self.batch_loss(batch, training=True)
        loss.backward()
        parameters = TeeGenerator(self.get_all_learnable_params())
        self.notify("on_grad_computed", named_parameters=parameters, batch=batch, training=True)
        self.optimizer_.step()
        self.budget_.n_steps += 1
        self.n_steps_ += 1
        return {"loss": loss}

    @torch.no_grad()
    def validation_step(self, batch: Any) -> dict[str, Tensor]:
        return {"loss": self.batch_loss(batch, training=False)}

    def transform(self, X: Any) -> np.ndarray:
        """Return the encoder's output, float32 of shape (n_rows, width)."""
        self.check_is_fitted()
        was_training = self.module_.training  # a callback may call this within an epoch
        embedding = in_blocks(self.module_.eval(), self._check_rows(X, min_rows=1), self.device_)
        self.module_.train(was_training)
        return embedding

    def make_features(self, rows: np.ndarray, passthrough: bool | str) -> Features:
        """Return a transformer's output stage for this net, scaled on `rows`."""
        head = self.heads_["projection"] if "projection" in self.heads_ else nn.Identity()
        return Features(self.module_, head, self.to_device(sample_of(rows)), passthrough)

    def forward_iter(self, X: Any, training: bool = False, device: str = "cpu") -> Iterable[Tensor]:
        yield torch.from_numpy(self.transform(X)).to(device)
