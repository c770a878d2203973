import time
from concurrent.futures import ThreadPoolExecutor

import joblib
import torch

from tabular_pretrain import MCLTransformer
from tabular_pretrain.pretrain.nets.mcl import MCLNet


def test_a_fit_that_waits_for_another_lends_it_threads(
    X, pool, quick, pretrainings, tmp_path, monkeypatch
):
    threads, fit_loop, batch_loss = [], MCLNet.fit_loop, MCLNet.batch_loss

    def once_the_other_waits(net, *args):
        give_up = time.monotonic() + 60
        while not any((tmp_path / "turns").glob("*-1")) and time.monotonic() < give_up:
            time.sleep(0.01)
        return fit_loop(net, *args)

    def counted(net, batch, training):
        threads.append(torch.get_num_threads())
        return batch_loss(net, batch, training)

    def fit(_):
        torch.set_num_threads(1)
        fitted = MCLTransformer(**quick, memory=tmp_path, early_stopping=False).fit(pool)
        return fitted.transform(X), fitted.net_.callbacks, torch.get_num_threads()

    monkeypatch.setattr(MCLNet, "fit_loop", once_the_other_waits)
    monkeypatch.setattr(MCLNet, "batch_loss", counted)
    monkeypatch.setattr(joblib, "cpu_count", lambda: 4)
    with ThreadPoolExecutor(2) as executor:
        first, second = executor.map(fit, range(2))
    assert len(pretrainings) == 1
    assert threads == [2] * 5
    assert (first[0] == second[0]).all()
    assert first[1:] == second[1:] == (None, 1)
