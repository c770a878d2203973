import pytest
import torch
from skorch.callbacks import Callback

from tabular_pretrain.pretrain.nets.mcl import MCLNet


class CountThreads(Callback):
    """Ends the fit with an error before its first step, which keeps a large net's test quick."""

    def on_batch_begin(self, net, **kwargs):
        raise RuntimeError(f"{torch.get_num_threads()} threads")


@pytest.fixture(autouse=True)
def two_threads():
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    yield
    torch.set_num_threads(before)


@pytest.mark.parametrize(
    ("settings", "n_threads"),
    [({}, 1), ({"batch_size": 1024}, 2), ({"hidden_layer_sizes": (512, 512)}, 2)],
)
def test_only_large_steps_use_threads_and_the_count_survives_an_error(rng, settings, n_threads):
    net = MCLNet(**settings, device="cpu", callbacks=[CountThreads()])
    with pytest.raises(RuntimeError, match=f"{n_threads} threads"):
        net.fit(rng.normal(size=(50, 100)))
    assert torch.get_num_threads() == 2


def test_a_small_fit_restores_the_thread_count(rows, quick):
    MCLNet(**quick).fit(rows).make_features(rows, "auto")
    assert torch.get_num_threads() == 2
