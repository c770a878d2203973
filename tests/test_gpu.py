import numpy as np
import pytest
import torch
from skorch.callbacks import Callback

import tabular_pretrain
from tabular_pretrain import MCLTransformer, PretrainedClassifier
from tabular_pretrain.pretrain.nets import batches
from tabular_pretrain.pretrain.nets.amcl import AMCLNet
from tabular_pretrain.pretrain.nets.checkpoint import Checkpoint
from tabular_pretrain.pretrain.nets.contrastive_mixup import ContrastiveMixupNet
from tabular_pretrain.pretrain.nets.dae import DAENet
from tabular_pretrain.pretrain.nets.mcl import MCLNet
from tabular_pretrain.pretrain.nets.vime import VIMENet

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


@pytest.fixture
def table(pool, quick):
    """Compact rows with categories, and the parameters of a net that reads them."""
    fitted = MCLTransformer(**quick, device="cpu").fit(pool)
    return fitted.preprocessor_.transform(pool), quick | {"layout": fitted.layout_}


def test_auto_takes_the_gpu_and_the_saved_model_runs_on_a_cpu(subject, X, y, pool, tmp_path):
    before = torch.cuda.get_rng_state()
    fitted = subject.make(precision="auto").fit(X, y, X_unlabeled=pool)
    net = getattr(fitted, "transformer_", fitted).net_
    assert (net.device_, net.precision_) == ("cuda", "bfloat16")
    assert torch.equal(before, torch.cuda.get_rng_state())
    fitted.save(tmp_path / "model")
    loaded = tabular_pretrain.load(tmp_path / "model")
    np.testing.assert_allclose(subject.output(loaded, X), subject.output(fitted, X), atol=1e-3)


class NoWaiting(Callback):
    def on_batch_begin(self, net, **kwargs):
        torch.cuda.set_sync_debug_mode("error")

    def on_batch_end(self, net, **kwargs):
        torch.cuda.set_sync_debug_mode("default")


@pytest.mark.filterwarnings("ignore:Synchronization debug mode")
@pytest.mark.parametrize("cls", [MCLNet, AMCLNet, DAENet, VIMENet, ContrastiveMixupNet])
def test_nothing_in_a_step_waits_for_the_device(cls, table):
    rows, parameters = table
    y = np.r_[np.arange(40) % 2, np.full(len(rows) - 40, -1)]
    try:
        net = cls(**parameters, callbacks=[NoWaiting()]).fit(rows, y)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert net.n_steps_ == 5


def test_rows_stay_on_the_device_unless_it_lacks_room(rows, monkeypatch):
    assert batches.placed(rows, "cuda").is_cuda
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (rows.nbytes, rows.nbytes))
    assert batches.placed(rows, "cuda").is_cpu


def test_a_pool_without_room_is_sent_in_batches(subject, X, y, pool, monkeypatch):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (0, 0))
    assert np.isfinite(subject.fit_output(X, y, pool)).all()


def test_a_resumed_fit_repeats_an_unbroken_one(table, tmp_path):
    class Breaking(Checkpoint):
        def save(self, net, dataset):
            super().save(net, dataset)
            raise TimeoutError

    rows, parameters = table
    parameters |= {"max_steps": 220}
    with pytest.raises(TimeoutError):
        MCLNet(**parameters).fit(rows, checkpoint=Breaking(tmp_path / "net"))
    resumed = MCLNet(**parameters).fit(rows, checkpoint=Checkpoint(tmp_path / "net"))
    unbroken = MCLNet(**parameters).fit(rows)
    np.testing.assert_array_equal(resumed.transform(rows), unbroken.transform(rows))


def test_a_classifier_learns_at_its_defaults(X, y, pool):
    model = PretrainedClassifier(random_state=0).fit(X, y, X_unlabeled=pool)
    assert model.score(pool, (pool["job"] == "pilot").astype(int)) > 0.95
