import itertools

import numpy as np
import pytest
import torch
from skorch.callbacks import Callback

from tabular_pretrain.datasets import make_cube
from tabular_pretrain.pretrain.layers.devices import seeded
from tabular_pretrain.pretrain.nets.amcl import AMCLNet
from tabular_pretrain.pretrain.nets.dae import DAENet
from tabular_pretrain.pretrain.nets.mcl import MCLNet
from tabular_pretrain.pretrain.nets.vime import VIMENet


def test_every_masking_and_corruption_learns_something_of_its_own(rows, quick):
    embeddings = set()
    variants = list(
        itertools.product(
            ["independent", "complementary", "latent"], ["zero", "marginal", "cutmix", "gaussian"]
        )
    )
    for masking, corruption in variants:
        net = MCLNet(**quick | {"max_steps": 40}, masking=masking, corruption=corruption).fit(rows)
        losses = net.history[0, "batches", :, "train_loss"]
        assert np.mean(losses[-15:]) < np.mean(losses[:15])
        embeddings.add(net.transform(rows).tobytes())
    assert len(embeddings) == len(variants)


@pytest.mark.parametrize(
    ("setting", "inert"),
    [({"masking": "complementary"}, "mask_probability"), ({"corruption": "zero"}, "noise_scale")],
)
def test_parameters_documented_as_inert_are(rows, quick, setting, inert):
    first, second = (
        MCLNet(**quick, **setting, **{inert: v}).fit_transform(rows) for v in (0.1, 0.9)
    )
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize("straight_through", [True, False])
def test_amcl_learns_not_to_hide_twin_columns_together(straight_through):
    X, _ = make_cube(2000, n_bits=2, noise_variance=0.05, random_state=0)
    net = AMCLNet(
        mask_probability=0.5,
        straight_through=straight_through,
        hidden_layer_sizes=(32,),
        batch_size=64,
        max_steps=250,
        random_state=0,
    )
    correlation = net.fit(X).mask_correlation_
    assert max(correlation[0, 1], correlation[2, 3]) < -0.4


def test_amcl_masks_stay_independent_at_a_learning_rate_of_zero(rows, quick):
    correlation = AMCLNet(**quick, mask_learning_rate=0).fit(rows).mask_correlation_
    np.testing.assert_allclose(correlation, np.eye(5), atol=1e-12)


def test_amcl_halves_its_relaxation_three_times(rows, quick):
    seen = []

    class Watch(Callback):
        def on_train_begin(self, net, **kwargs):
            net.heads_["copula"].register_forward_pre_hook(
                lambda _, args, kwargs: seen.append(kwargs["temperature"]), with_kwargs=True
            )

    AMCLNet(**quick | {"max_steps": 8}, early_stopping=False, callbacks=[Watch()]).fit(rows)
    assert seen == [0.5, 0.5, 0.25, 0.25, 0.125, 0.125, 0.0625, 0.0625]


@pytest.mark.parametrize("cls", [DAENet, VIMENet])
def test_baselines_match_their_formulas_and_vime_marks_only_real_changes(cls, quick):
    X = np.random.default_rng(0).integers(2, size=(40, 3)).astype(np.float32)
    net = cls(**quick, mask_probability=0.5).fit(X)
    views = []
    net.module_.encoder.register_forward_pre_hook(lambda _, inputs: views.append(inputs[0]))
    with seeded(0, "cpu"):
        loss = net.batch_loss(torch.tensor(X), training=True)
    clean, embedding = torch.tensor(X - X.mean(0)), net.module_.encoder(views[0])
    expected = (net.heads_["decoder"](embedding) - clean).square().mean() / X.var(0).mean()
    if cls is VIMENet:
        changed, chance = (views[0] - clean).abs() > 0.5, net.heads_["mask"](embedding).sigmoid()
        assert 0.1 < changed.float().mean() < 0.4
        detection = -torch.where(changed, chance, 1 - chance).log().mean()
        expected = detection + net.reconstruction_weight * expected
    torch.testing.assert_close(loss, expected)
