"""A pretext task that is defined in one file, outside the library."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pytest
import torch
from torch import nn

from tabular_pretrain import DAETransformer, load
from tabular_pretrain.pretrain.nets.pretraining import PretrainingNet
from tabular_pretrain.support.parameters import POSITIVE


@dataclass(kw_only=True, repr=False, eq=False)
class JitterNet(PretrainingNet):
    own_rules: ClassVar = {"jitter": POSITIVE}

    jitter: float = 0.5

    def make_heads(self):
        decoder = nn.Linear(self.module_.n_outputs, self.module_.inputs.n_units)
        return nn.ModuleDict({"decoder": decoder})

    def batch_loss(self, batch, training):
        clean = self.module_.inputs(batch)
        embedding = self.module_.encoder(clean + self.jitter * torch.randn_like(clean))
        return (self.heads_["decoder"](embedding) - clean).square().mean()


@dataclass(kw_only=True, repr=False, eq=False)
class JitterTransformer(DAETransformer):
    _net_class = JitterNet

    jitter: float = 0.5


def test_its_own_parameter_is_checked(quick, rows):
    for estimator in (JitterNet, JitterTransformer):
        with pytest.raises(ValueError, match=r"'jitter' parameter .* must be a number above 0"):
            estimator(**quick, jitter=-1).fit(rows)


def test_it_is_saved_and_can_train_on_after_loading(quick, rows, tmp_path):
    fitted = JitterTransformer(**quick, jitter=0.2).fit(rows)
    fitted.save(tmp_path / "model")
    loaded = load(tmp_path / "model", trusted=[JitterNet, JitterTransformer])
    np.testing.assert_array_equal(loaded.transform(rows), fitted.transform(rows))
    net = loaded.net_
    before = net.transform(rows)
    assert (net.jitter, net.partial_fit(rows).n_steps_) == (0.2, 10)
    assert not np.allclose(net.transform(rows), before)


def test_memory_does_not_hide_an_edit_of_its_loss(quick, rows, tmp_path, monkeypatch):
    transformer, loss = JitterTransformer(**quick, memory=tmp_path), JitterNet.batch_loss
    before = transformer.fit_transform(rows)
    monkeypatch.setattr(JitterNet, "batch_loss", lambda *args, **kwargs: -loss(*args, **kwargs))
    assert not np.allclose(transformer.fit_transform(rows), before)
