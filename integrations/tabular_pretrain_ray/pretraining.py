"""Fitting a transformer whose net is trained data-parallel by Ray Train."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

import numpy as np
import ray
from pyarrow.fs import FileSystem
from ray.train import CheckpointConfig, FailureConfig, RunConfig, ScalingConfig
from ray.train.torch import TorchTrainer
from ray.util import client
from sklearn.base import clone

from tabular_pretrain import ContrastiveMixupTransformer
from tabular_pretrain.estimators.transformer import PretrainingTransformer
from tabular_pretrain.pretrain.health import check_health
from tabular_pretrain.pretrain.nets.checkpoint import Checkpoint
from tabular_pretrain.pretrain.nets.pretraining import PretrainingNet
from tabular_pretrain.support.deadline import Deadline
from tabular_pretrain.support.parameters import check_parameters
from tabular_pretrain.support.types import FilePath, Vector
from tabular_pretrain.tables.stream import ParquetStream
from tabular_pretrain.tables.table import read_table
from tabular_pretrain.tables.unlabeled import PoolLike

from .cluster import check_resources, connected
from .windows import read_windows
from .worker import CHECKPOINT_FILE, train_worker


def pretrain(
    transformer: PretrainingTransformer,
    X: PoolLike,
    y: Vector | None = None,
    X_unlabeled: PoolLike | None = None,
    *,
    n_workers: int = 2,
    cpus_per_worker: int = 1,
    use_gpu: bool = False,
    address: str | None = None,
    storage_path: FilePath | None = None,
    max_failures: int = 3,
    checkpoint_interval: float = 30.0,
) -> PretrainingTransformer:
    """Fit a copy of `transformer` on several workers, which share each batch.

    Parameters
    ----------
    transformer : MCLTransformer, AMCLTransformer, DAETransformer or VIMETransformer
        Its `batch_size` is that of all workers together, and must divide among them. Its `memory`
        is not used.
    X, y, X_unlabeled
        As for its `fit`. Every machine must be able to read a pool of Parquet files.
    n_workers : int
        The number of worker processes.
    cpus_per_worker : int
        The number of CPUs that each worker reserves, and the most threads that it uses.
    use_gpu : bool
        Whether each worker takes a GPU.
    address : str or None
        The cluster to join, as for `ray.init`. With None, an open connection is used, or else
        `RAY_ADDRESS`, or else a Ray is started on this machine for the call.
    storage_path : str, path or None
        A folder or URI for checkpoints, which every machine can write to. Without one, the
        workers keep to this machine.
    max_failures : int
        How many times to resume from the last checkpoint after losing a worker.
    checkpoint_interval : float
        The least number of seconds between checkpoints.

    Returns
    -------
    transformer
        An ordinary fitted transformer, which does not need Ray.

    See Also
    --------
    embed : Writes features on many machines.

    Notes
    -----
    The workers average their gradients, so `batch_size` and `max_steps` mean what they do in one
    process, but a row's negatives come from its own worker's share. Without a `storage_path`, a
    cluster that has other machines is refused. `max_time` counts anew after a lost worker, and
    checkpoints last for one call.

    Ray Data first reads as many rows as the fit will see, up to four times the pool. They take 4
    bytes a cell in Ray's object store, which spills to disk.

    Examples
    --------
    >>> mcl = pretrain(MCLTransformer(), UnlabeledRows("pool"), n_workers=2)  # doctest: +SKIP
    """
    check_parameters(pretrain, locals())
    _check_transformer(transformer, n_workers)
    scaling = ScalingConfig(
        num_workers=int(n_workers),
        use_gpu=bool(use_gpu),
        resources_per_worker={"CPU": int(cpus_per_worker), "GPU": int(use_gpu)},
    )

    def train(
        net: PretrainingNet, rows: np.ndarray, stream: ParquetStream | None
    ) -> PretrainingNet:
        n_steps = net.initialize(rows).n_steps_for(rows, None)  # a bad encoder fails here
        worker_net = clone(net).set_params(
            batch_size=net.batch_size // n_workers,
            max_steps=n_steps,
            device="cuda" if use_gpu else "cpu",
        )
        with (
            TemporaryDirectory() as scratch,
            connected(address, bool(net.verbose)) as is_own_cluster,
        ):
            workers = scaling if storage_path else _on_this_machine(scaling, is_own_cluster)
            check_resources(workers.total_resources, is_own_cluster)
            windows = stream and read_windows(stream, n_steps * net.batch_size, n_workers)
            inputs = ray.put((worker_net, rows, windows))
            job = {"inputs": inputs, "checkpoint_interval": checkpoint_interval}
            with _run_config(os.fspath(storage_path or scratch), max_failures) as run:
                result = _train(job, workers, run)
                if isinstance(result.return_value, FloatingPointError):
                    raise result.return_value
                final = result.checkpoint.to_directory(Path(scratch, "final"))
            # Resuming a fit that has ended only loads it.
            net.set_params(verbose=0).fit(rows, checkpoint=Checkpoint(Path(final, CHECKPOINT_FILE)))
        net.verbose, net.precision_ = worker_net.verbose, result.metrics["precision"]
        check_health(net, rows)
        return net

    fitted = clone(transformer)
    name, apart = type(fitted).__name__, fitted.training_only_features
    table = read_table(X, y, X_unlabeled, name, training_only_features=apart)
    fitted._pretrain(table, Deadline(), trainer=train)
    return fitted


@contextmanager
def _run_config(storage: str, max_failures: int) -> Iterator[RunConfig]:
    """Yield the configuration of one run, and remove the run's folder afterwards.

    No later call resumes from that folder.
    """
    name = f"tabular-pretrain-{uuid4().hex}"
    storage = storage if "://" in storage else str(Path(storage).expanduser().resolve())
    filesystem, root = FileSystem.from_uri(storage)
    try:
        yield RunConfig(
            name=name,
            storage_path=storage,
            failure_config=FailureConfig(max_failures=int(max_failures)),
            checkpoint_config=CheckpointConfig(num_to_keep=1),
        )
    finally:
        with suppress(OSError):
            filesystem.delete_dir(f"{root}/{name}")


def _train(job: dict[str, Any], scaling: ScalingConfig, run: RunConfig) -> Any:
    """Run the workers to the end, and return Ray Train's result."""
    try:
        return TorchTrainer(
            train_worker,  # type: ignore[arg-type]  # Ray's types are for Train V1
            train_loop_config=job,
            scaling_config=scaling,
            run_config=run,
        ).fit()
    except SystemExit as error:
        if error.code in (0, 1):  # how Ray Train answers Ctrl-C
            raise KeyboardInterrupt from None
        raise


def _check_transformer(transformer: PretrainingTransformer, n_workers: int) -> None:
    """Raise if the transformer cannot be trained by `n_workers` workers."""
    if not isinstance(transformer, PretrainingTransformer):
        raise TypeError(
            f"pretrain needs one of this library's transformers, but got {transformer!r}. A "
            "predictor takes the result as transformer=FrozenEstimator(fitted)."
        )
    if isinstance(transformer, ContrastiveMixupTransformer):
        raise TypeError(
            f"{type(transformer).__name__} trains on labels, in one process. Pretrain an "
            "MCLTransformer, and give it that as pretrained=FrozenEstimator(fitted)."
        )
    parameters = transformer.get_params(deep=False)
    check_parameters(transformer, parameters)
    if parameters.get("fine_tune"):
        raise ValueError("pretrain takes no labels, so leave fine_tune at False.")
    if transformer.checkpoint is not None:
        raise ValueError("Ray keeps the checkpoints, in storage_path. Leave checkpoint at None.")
    if (size := parameters["batch_size"]) % n_workers or size < 2 * n_workers:
        raise ValueError(
            f"batch_size={size} cannot be divided among {n_workers} workers, with at least 2 rows "
            f"for each. Try {n_workers * max(-(-size // n_workers), 2)}."
        )


def _on_this_machine(scaling: ScalingConfig, is_own_cluster: bool) -> ScalingConfig:
    """Return `scaling` restricted to this machine, or raise if the cluster needs others.

    The checkpoints are in a local folder, so no worker may start on a machine that joins later.
    """
    if is_own_cluster:
        return scaling
    here = ray.cluster_resources()
    if (
        client.ray.is_connected()
        or sum(node["Alive"] for node in ray.nodes()) > 1
        or any(amount > here.get(kind, 0) for kind, amount in scaling.total_resources.items())
    ):
        raise ValueError(
            "The cluster has other machines, or the workers would have to wait for some. Give a "
            "storage_path that all of them can write to."
        )
    this_node = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
    return replace(scaling, label_selector=this_node)  # type: ignore[call-arg]  # Ray's types are for Train V1
