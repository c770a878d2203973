import pytest
import torch

from tabular_pretrain.pretrain.nets.mcl import MCLNet
from tabular_pretrain.support import thread_governor


@pytest.fixture
def seconds_of_a_fit(monkeypatch, rows):
    """By a clock on which a step takes 5 ms on one thread, and as long as is asked on two."""
    clock, train_step = [0.0], MCLNet.train_step
    monkeypatch.setattr(thread_governor, "perf_counter", lambda: clock[0])
    monkeypatch.setattr(thread_governor.ThreadGovernor, "busy_until", 0)

    def fit(on_two):
        def step(net, batch):
            clock[0] += 0.005 if torch.get_num_threads() == 1 else on_two
            return train_step(net, batch)

        monkeypatch.setattr(MCLNet, "train_step", step)
        MCLNet(hidden_layer_sizes=(4,), batch_size=4, max_steps=200, early_stopping=False).fit(rows)
        assert torch.get_num_threads() == 2
        return clock[0]

    torch.set_num_threads(2)
    yield fit
    torch.set_num_threads(1)


@pytest.mark.parametrize(("on_two", "most"), [(0.003, 0.61), (0.06, 1.15)])
def test_threads_are_used_only_while_they_pay(seconds_of_a_fit, on_two, most):
    assert seconds_of_a_fit(on_two) < most  # 1 on one thread
