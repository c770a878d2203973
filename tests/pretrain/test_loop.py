import itertools
import pickle

import numpy as np
import pytest
import torch
from sklearn.base import clone
from skorch import NeuralNet
from skorch.callbacks import (
    BatchScoring,
    Callback,
    EarlyStopping,
    EpochScoring,
    Freezer,
    GradientNormClipping,
    LRScheduler,
)
from torch import nn

from tabular_pretrain.pretrain.nets import schedule
from tabular_pretrain.pretrain.nets.amcl import AMCLNet
from tabular_pretrain.pretrain.nets.batches import draw_positions
from tabular_pretrain.pretrain.nets.mcl import MCLNet


@pytest.fixture(params=[MCLNet, AMCLNet])
def net(request, quick):
    return request.param(**quick)


@pytest.fixture
def short_epochs(monkeypatch):
    monkeypatch.setattr(schedule.StepSchedule, "steps_per_epoch", 10)


class Interrupt(Callback):
    def on_batch_end(self, net, **kwargs):
        raise KeyboardInterrupt


def test_is_a_skorch_net_with_a_history(net, rows):
    history = net.set_params(max_steps=250).fit(rows.astype(float)).history
    assert isinstance(net, NeuralNet)
    assert history[:, "n_steps"] == [100, 200, 250]
    assert history[-1, "train_loss"] < history[0, "train_loss"]
    assert len(set(history[:, "valid_loss"])) == 3
    assert all(type(loss) is float for loss in history[0, "batches", :, "train_loss"])


def test_clones_and_pickles_before_and_after_fit(net, rows):
    twin = pickle.loads(pickle.dumps(clone(net))).fit(rows)
    embedding = net.fit(rows).transform(rows)
    for other in (twin, pickle.loads(pickle.dumps(net)), clone(net).fit(rows), net.fit(rows)):
        np.testing.assert_array_equal(other.transform(rows), embedding)
        assert other.device == "auto"
    np.testing.assert_array_equal(net.predict(rows), embedding)


def test_weights_save_and_load_the_skorch_way(net, rows, tmp_path):
    net.fit(rows).save_params(f_params=tmp_path / "weights.pt")
    other = clone(net).initialize(rows)
    other.load_params(f_params=tmp_path / "weights.pt")
    np.testing.assert_array_equal(other.transform(rows), net.transform(rows))


def test_partial_fit_and_warm_start_continue(net, rows):
    assert net.fit(rows).partial_fit(rows).n_steps_ == 10
    assert net.set_params(warm_start=True).fit(rows).n_steps_ == 15


def test_ctrl_c_propagates(net, rows):
    with pytest.raises(KeyboardInterrupt):
        net.set_params(callbacks=[Interrupt(), EarlyStopping()]).fit(rows)


def test_skorchs_early_stopping_is_not_taken_for_ctrl_c(net, rows, short_epochs):
    stopper = EarlyStopping(patience=1, threshold=0.99)
    assert net.set_params(callbacks=[stopper], max_steps=90).fit(rows).n_steps_ == 20


def test_skorch_callbacks_can_change_weights_gradients_and_learning_rate(net, rows):
    callbacks = [
        Freezer("encoder.0.*"),
        GradientNormClipping(1.0),
        LRScheduler("StepLR", step_size=1, gamma=0.5),
    ]
    start = clone(net).initialize(rows).module_.encoder
    end = net.set_params(callbacks=callbacks).fit(rows).module_.encoder
    assert torch.equal(start[0][0].weight, end[0][0].weight)
    assert not torch.equal(start[1][0].weight, end[1][0].weight)
    assert net.optimizer_.param_groups[0]["lr"] == net.learning_rate / 2


def test_held_out_masks_are_fixed_so_a_net_that_cannot_learn_stops(net, rows, short_epochs):
    net.set_params(max_steps=200, learning_rate=1e-30)
    if isinstance(net, AMCLNet):
        net.set_params(mask_learning_rate=0)
    losses = net.fit(rows).history[:, "valid_loss"]
    assert len(set(losses)) == 1
    assert net.n_steps_ == 50


def test_early_stopping_returns_to_the_best_epoch(net, rows):
    class Spoil(Callback):
        def on_epoch_end(self, net, **kwargs):
            if len(net.history) == 1:
                self.first = net.transform(rows)
                net.schedule_.steps_per_epoch = 5  # the later ones learn nothing
            net.module_.encoder[0][0].weight.data.zero_()
            for group in net.optimizer_.param_groups:
                group["peak_lr"] = 0.0

    spoil = Spoil()
    net.set_params(callbacks=[spoil], max_steps=2000).fit(rows)
    np.testing.assert_array_equal(net.transform(rows), spoil.first)


def test_without_early_stopping_nothing_is_held_out(net, rows):
    assert "valid_loss" not in net.set_params(early_stopping=False).fit(rows).history[0]


def test_max_time_ends_training(net, rows, monkeypatch):
    ticks = itertools.count()
    monkeypatch.setattr(schedule, "monotonic", lambda: next(ticks))
    assert 1 <= net.set_params(max_time=50, max_steps=1000).fit(rows).n_steps_ < 50


def test_trains_on_fewer_rows_than_a_batch(net, rows):
    untrained = clone(net).initialize(rows[:3]).transform(rows)
    assert not np.allclose(net.fit(rows[:3]).transform(rows), untrained)


def test_trains_inside_no_grad(net, rows):
    with torch.no_grad():
        assert net.fit(rows).n_steps_ == 5


def test_divergence_is_an_error_with_a_remedy(net, rows):
    with pytest.raises(FloatingPointError, match="Lower learning_rate"):
        net.set_params(learning_rate=1e30).fit(rows)


@pytest.mark.parametrize("n_rows", [5, 70, 100_000])
def test_a_batch_holds_distinct_rows(n_rows):
    batches = draw_positions(n_rows, 32, 7, torch.device("cpu"))
    assert batches.shape == (7, min(n_rows, 32))
    assert all(len(batch.unique()) >= len(batch) - 2 * (n_rows > 32_000) for batch in batches)


@pytest.mark.parametrize(
    "encoder",
    [
        nn.Sequential(nn.LazyLinear(12), nn.BatchNorm1d(12), nn.Dropout(0.3), nn.Linear(12, 7)),
        lambda n_inputs: nn.Linear(n_inputs, 7),
    ],
)
def test_own_encoder_is_trained_reproducibly(net, rows, encoder):
    embedding = net.set_params(encoder=encoder).fit(rows).transform(rows)
    assert embedding.shape == (600, 7)
    np.testing.assert_array_equal(net.fit(rows).transform(rows), embedding)
    np.testing.assert_allclose(net.transform(rows[:1]), embedding[:1], atol=1e-6)


def test_own_encoder_is_left_untouched(net, rows):
    encoder = nn.Linear(5, 3)
    before = encoder.weight.detach().clone()
    net.set_params(encoder=encoder, numeric_encoding="standard").fit(rows)
    assert torch.equal(encoder.weight, before)
    assert not torch.equal(net.module_.encoder.weight, before)


def test_an_encoder_of_the_wrong_width_is_refused_with_the_right_one(net, rows):
    with pytest.raises(ValueError, match=r"encoder must map a batch of shape \(n, 45\)"):
        net.set_params(encoder=nn.Linear(5, 3)).fit(rows)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_trains_on_a_gpu_and_leaves_its_random_state(net, rows):
    state = torch.cuda.get_rng_state()
    assert np.isfinite(net.fit(rows).transform(rows)).all()
    assert net.device_ == "cuda"
    assert torch.equal(state, torch.cuda.get_rng_state())


@pytest.mark.parametrize("use_caching", [True, False])
def test_skorchs_scoring_callbacks_can_watch_a_probe(net, rows, use_caching):
    def probe(net, X, y=None):
        return float(net.transform(X).std())

    callbacks = [
        EpochScoring(probe, name="by_epoch", use_caching=use_caching),
        BatchScoring(probe, name="by_batch", on_train=True, use_caching=use_caching),
    ]
    unwatched = clone(net).fit_transform(rows)
    epoch = net.set_params(callbacks=callbacks).fit(rows).history[-1]
    assert min(epoch["by_epoch"], epoch["by_batch"]) > 0
    np.testing.assert_array_equal(net.transform(rows), unwatched)


def test_set_params_takes_effect_or_is_refused(net, rows):
    before = net.fit_transform(rows)
    after = net.set_params(learning_rate=1e-30).partial_fit(rows).transform(rows)
    np.testing.assert_array_equal(after, before)
    with pytest.raises(ValueError, match="Invalid parameter 'optimizer__lr'"):
        net.set_params(optimizer__lr=0.5)
