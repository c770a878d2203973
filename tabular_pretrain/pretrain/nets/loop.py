"""The training loop that all nets share."""

import math
from collections.abc import Iterable
from typing import Annotated, Any, ClassVar

import numpy as np
import torch
from skorch.callbacks import EarlyStopping, EpochTimer, LRScheduler, PassthroughScoring
from skorch.utils import TeeGenerator
from torch import Tensor, nn

from ...support.parts import Key
from ...support.threads import one_torch_thread
from ..layers.devices import at_precision, seeded
from ..layers.encoder import RowEncoder
from .adapter import SklearnStyleNet
from .batches import Stream, WindowReader, draw_positions, placed, take_batches
from .callbacks import HeldOutStopping, StepBar
from .checkpoint import Checkpoint
from .schedule import StepSchedule

MIN_ROWS_TO_HOLD_OUT = 500  # with fewer, the loss on a tenth of them would be mostly noise
_MAX_HELD_OUT = 1024  # so many rows cost only as much as a few steps in each epoch
# The batch size times the number of parameters from which a step is shared among threads. The
# default nets stay below it on tables of up to about 100 columns.
_MIN_STEP_SIZE_FOR_THREADS = 100_000_000


class TrainingLoop(SklearnStyleNet):
    """A skorch net that trains for a number of steps, on batches sliced from one tensor.

    An epoch is a fixed number of steps whatever the number of rows, and has its own seed.
    """

    stage: ClassVar[str] = "pretraining"  # the title of the progress bar
    early_stopping = False
    learning_rate: float
    module_: Annotated[RowEncoder, Key("module")]
    heads_: Annotated[nn.ModuleDict, Key("heads")]
    n_features_in_: Annotated[int, Key("n_slots")]
    n_steps_: Annotated[int, Key("n_steps")]
    precision_: Annotated[str, Key("precision")]
    seed_: Annotated[int, Key("seed")]

    def batch_loss(self, batch: Any, training: bool) -> Tensor:
        """Return the loss on a batch, which by default is encoded rows, (n, n_slots).

        `training` is False for held-out rows.
        """
        raise NotImplementedError

    def parameter_groups(self) -> list[dict[str, Any]]:
        """Return the optimiser's parameter groups. A group's "lr" is its peak learning rate."""
        return [{"params": [parameter for _, parameter in self.get_all_learnable_params()]}]

    def get_default_callbacks(self) -> list[tuple[str, Any]]:
        return [
            ("epoch_timer", EpochTimer()),
            ("train_loss", PassthroughScoring(name="train_loss", on_train=True)),
            ("valid_loss", PassthroughScoring(name="valid_loss")),
            ("held_out_stopping", HeldOutStopping()),
            ("step_bar", StepBar()),
        ]

    def _run(
        self,
        rows: np.ndarray,
        y: np.ndarray | None,
        schedule: StepSchedule,
        checkpoint: Checkpoint | None,
        stream: Stream | None,
    ) -> None:
        """Train the initialised net until `schedule` is finished."""
        self.schedule_ = schedule
        for group, wanted in zip(
            self.optimizer_.param_groups, self.parameter_groups(), strict=True
        ):
            group["peak_lr"] = wanted.get("lr", self.learning_rate)
        self.notify("on_train_begin", X=rows, y=y)
        try:
            with torch.enable_grad(), one_torch_thread(self._has_small_steps()):
                self.fit_loop(rows, y, checkpoint, stream)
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

    def _has_small_steps(self) -> bool:
        """Return whether the net runs on the CPU, in steps that are too small for threads.

        Threads wait for each other dozens of times in a step. They gain little on a small step,
        and make it several times slower whenever another process holds one of their cores.
        """
        n_parameters = sum(each.numel() for _, each in self.get_all_learnable_params())
        is_small = int(self.batch_size) * n_parameters < _MIN_STEP_SIZE_FOR_THREADS
        return is_small and torch.device(self.device_).type == "cpu"

    def _to_device(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(np.require(array, requirements="W"), device=self.device_)

    def holds_out(self, n_rows: int) -> bool:
        """Return whether some of `n_rows` rows are held out, to decide when training ends."""
        return self.early_stopping and n_rows >= MIN_ROWS_TO_HOLD_OUT

    def get_split_datasets(
        self, X: np.ndarray, y: np.ndarray | None = None
    ) -> tuple[Any, Tensor | None]:
        """Return the dataset for `training_batches`, and the held-out rows or None."""
        if not self.holds_out(len(X)):
            return placed(X, self.device_), None
        order = np.random.default_rng(self.seed_).permutation(len(X))
        held_out, kept = np.split(order, [min(len(X) // 10, _MAX_HELD_OUT)])
        return placed(X[kept], self.device_), self._to_device(X[held_out])

    def training_batches(self, dataset: Any, n_batches: int) -> Iterable[Any]:
        """Return the batches of one epoch, each of which is passed to `batch_loss`."""
        positions = draw_positions(len(dataset), int(self.batch_size), n_batches, dataset.device)
        return take_batches(dataset, positions, self.device_)

    def fit_loop(
        self,
        X: np.ndarray,
        y: np.ndarray | None = None,
        checkpoint: Checkpoint | None = None,
        stream: Stream | None = None,
    ) -> None:
        """Run epochs until the schedule is finished, and save the checkpoint after each."""
        train, held_out = self.get_split_datasets(X, y)
        if checkpoint:
            checkpoint.resume(self, train)
        windows = WindowReader(stream, train, self) if stream else None
        while not self.schedule_.is_finished:
            if windows:
                del train  # so that two windows are never held at once
                train = windows.current()
            with seeded(self.seed_ + 1 + self.n_steps_, self.device_):
                self.notify("on_epoch_begin", dataset_train=train, dataset_valid=held_out)
                n_left = self.schedule_.max_steps - self.schedule_.n_steps
                n_batches = min(self.schedule_.steps_per_epoch, n_left)
                self.run_single_epoch(self.training_batches(train, n_batches), training=True)
                self.history.record("n_steps", self.n_steps_)
                if held_out is not None:
                    with seeded(self.seed_, self.device_):  # the same masks every time
                        self.run_single_epoch(held_out.split(int(self.batch_size)), training=False)
                self.notify("on_epoch_end", dataset_train=train, dataset_valid=held_out)
            if checkpoint:
                checkpoint.save(self, train)

    def task_state(self, dataset: Any) -> dict[str, Any]:
        """Return the tensors and plain values that a checkpoint needs besides the weights."""
        return {}

    def set_task_state(self, dataset: Any, state: dict[str, Any]) -> None:
        """Restore what `task_state` returned, when a fit resumes from its checkpoint."""

    def run_single_epoch(self, batches: Iterable[Any], training: bool) -> None:
        """Train or evaluate on each of the batches, and record the losses in the history."""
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
            if training and self.schedule_.is_finished:
                break
        # The losses are read once an epoch, since reading one makes the host wait for the device.
        values = torch.stack(losses).tolist()
        for record, value in zip(records, values, strict=True):
            record[f"{prefix}_loss"] = value
        self.history.record(f"{prefix}_batch_count", len(values))
        if not all(map(math.isfinite, values)):
            raise FloatingPointError(divergence_message(self))

    def train_step(self, batch: Any) -> dict[str, Tensor]:
        """Take one step of the optimiser, at the schedule's learning rate."""
        if not any(isinstance(callback, LRScheduler) for _, callback in self.callbacks_):
            factor = self.schedule_.learning_rate_factor
            for group in self.optimizer_.param_groups:
                group["lr"] = factor * group["peak_lr"]
        self.optimizer_.zero_grad()
        with at_precision(self.precision_, self.device_):
            loss = self.batch_loss(batch, training=True)
        loss.backward()
        parameters = TeeGenerator(self.get_all_learnable_params())
        self.notify("on_grad_computed", named_parameters=parameters, batch=batch, training=True)
        self.optimizer_.step()
        self.schedule_.n_steps += 1
        self.n_steps_ += 1
        return {"loss": loss}

    @torch.no_grad()
    def validation_step(self, batch: Any) -> dict[str, Tensor]:
        return {"loss": self.batch_loss(batch, training=False)}


def divergence_message(net: TrainingLoop) -> str:
    """Return the text of the error for a loss that is no longer finite."""
    return (
        f"The loss diverged within {net.n_steps_} steps. Lower learning_rate, which is "
        f"{net.learning_rate}, or scale the inputs if you prepared them yourself."
    )
