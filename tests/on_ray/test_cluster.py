"""On a Ray that the caller has started."""

import os
import signal
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import ray
import torch
from sklearn.base import clone

from tabular_pretrain import MCLTransformer, UnlabeledRows
from tabular_pretrain.tables import stream as stream_module
from tabular_pretrain.tables import table as table_module
from tabular_pretrain_ray import embed, pretrain, pretraining
from tests.simulated_gpu import simulated_gpu

pytestmark = pytest.mark.filterwarnings("ignore", "error:::tabular_pretrain")


def spying_encoder(folder):
    """Notes each worker's steps and weights. Worker 1 dies in step 150 if it finds a `fuse`."""

    class Spy(torch.nn.Linear):  # local, so that Ray sends its code to the workers
        n_steps = 0

        def forward(self, units):
            if self.training and torch.distributed.is_initialized():
                rank, self.n_steps = torch.distributed.get_rank(), self.n_steps + 1
                with (folder / f"worker{rank}").open("a") as notes:
                    print(len(units), self.weight.sum().item(), units.sum().item(), file=notes)
                if (rank, self.n_steps) == (1, 150) and (folder / "fuse").exists():
                    (folder / "fuse").unlink()
                    ray.train.get_all_reported_checkpoints()  # waits until Ray has stored them
                    os.kill(os.getpid(), signal.SIGKILL)
            return super().forward(units).tanh()

    return lambda width: Spy(width, 8)


def test_a_damaged_file_is_named_and_leaves_no_features(local_ray, pool, quick, files, tmp_path):
    mcl = MCLTransformer(**quick).fit(pool)
    content = (files / "300.parquet").read_bytes()
    (files / "300.parquet").write_bytes(content[:4] + bytes(300) + content[304:])
    before = set(tmp_path.iterdir())
    with pytest.raises(ValueError, match=r"^Cannot read .*300\.parquet"):
        embed(mcl, files, tmp_path / "other", verbose=False)
    assert set(tmp_path.iterdir()) == before


def test_two_workers_train_one_net_and_survive_a_kill(
    local_ray, X, pool, quick, files, tmp_path, monkeypatch
):
    monkeypatch.setattr(table_module, "MAX_SAMPLE_ROWS", 200)
    monkeypatch.setattr(stream_module, "WINDOW_CELLS", 1500)
    (tmp_path / "fuse").touch()
    mcl = MCLTransformer(**quick | {"max_steps": 210}, encoder=spying_encoder(tmp_path))
    fitted = pretrain(
        mcl,
        X,
        np.arange(len(X)) % 2,
        X_unlabeled=UnlabeledRows(files),
        checkpoint_interval=0,
        storage_path=tmp_path / "runs",
    )
    assert not list((tmp_path / "runs").iterdir())

    first, second = (np.loadtxt(tmp_path / f"worker{rank}") for rank in (0, 1))
    # The steps since the checkpoint were taken again, on the same weights and rows.
    assert len(second) == 210 + 50
    np.testing.assert_array_equal(second[100:150], second[150:200])
    n_views, weights, inputs = np.r_[first[:100], first[-110:]].T
    _, other_weights, other_inputs = np.r_[second[:100], second[-110:]].T
    assert set(n_views) == {quick["batch_size"]}  # two views of half a batch
    np.testing.assert_array_equal(weights, other_weights)
    assert (inputs != other_inputs).all()

    # The loss falls within the first epoch, so it is set against a net that cannot learn.
    idle = clone(mcl).set_params(learning_rate=1e-9, batch_size=quick["batch_size"] // 2).fit(pool)
    assert fitted.net_.history[-1, "train_loss"] < 0.9 * idle.net_.history[-1, "train_loss"]
    assert (fitted.n_steps_, fitted.n_pretraining_rows_) == (210, 600)
    assert fitted.net_.module_.encoder.weight.sum().item() == pytest.approx(weights[-1], abs=0.01)
    assert fitted.transform(X).std() < 0.7 * idle.transform(X).std()  # as `fit` does for noisy y


def test_divergence_on_one_worker_ends_the_fit_without_a_retry(
    local_ray, pool, quick, in_main, tmp_path, monkeypatch
):
    @in_main
    class Failing(torch.nn.Linear):
        def forward(self, units):
            if not (self.training and torch.distributed.is_initialized()):
                return super().forward(units)
            with (tmp_path / f"worker{torch.distributed.get_rank()}").open("a") as notes:
                notes.write("step ")
            return super().forward(units) * [1, np.nan][torch.distributed.get_rank()]

    scalings, train = [], pretraining.TorchTrainer
    monkeypatch.setattr(
        pretraining,
        "TorchTrainer",
        lambda *args, **kw: scalings.append(kw["scaling_config"]) or train(*args, **kw),
    )
    mcl = MCLTransformer(**quick | {"max_steps": 1}, encoder=lambda width: Failing(width, 4))
    with pytest.raises(FloatingPointError, match="Lower learning_rate"):
        pretrain(mcl, pool)
    assert [(tmp_path / f"worker{rank}").read_text() for rank in (0, 1)] == ["step "] * 2
    # Without a storage_path, they may not go to a machine that joins later.
    assert scalings[0].label_selector == {"ray.io/node-id": ray.nodes()[0]["NodeID"]}


def test_a_cluster_that_has_to_grow_needs_a_storage_path(local_ray, pool, quick, monkeypatch):
    with pytest.raises(ValueError, match="Give a storage_path"):
        pretrain(MCLTransformer(**quick), pool, n_workers=4)
    monkeypatch.setattr(ray, "nodes", lambda: [{"Alive": True}] * 2)
    with pytest.raises(ValueError, match="Give a storage_path"):
        pretrain(MCLTransformer(**quick), pool)


@pytest.mark.parametrize(("use_gpu", "n_gpus"), [(False, None), (True, 1)])
def test_a_task_uses_a_gpu_only_if_it_has_asked_ray_for_one(
    local_ray, pool, quick, files, use_gpu, n_gpus, tmp_path, monkeypatch
):
    seen = []

    def run_here(numbers, task, num_gpus, **options):
        before = gpu.n_results
        list(task({"id": np.arange(2)}))
        seen.append((num_gpus, gpu.n_results > before))
        return SimpleNamespace(iter_rows=list)

    monkeypatch.setattr(ray.data.Dataset, "map_batches", run_here)
    monkeypatch.setattr(ray, "cluster_resources", lambda: {"CPU": 2, "GPU": 1})
    with simulated_gpu() as gpu:
        mcl = MCLTransformer(**quick).fit(pool)
        embed(mcl, files, tmp_path / "features", use_gpu=use_gpu, verbose=False)
        assert seen == [(n_gpus, use_gpu)]
        assert mcl.net_.device_ == "cuda"
        np.testing.assert_array_equal(pd.read_parquet(tmp_path / "features"), mcl.transform(pool))
