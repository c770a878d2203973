import numpy as np
import pytest

from tabular_pretrain import MCLTransformer
from tabular_pretrain.pretrain.nets.checkpoint import Checkpoint
from tabular_pretrain.pretrain.nets.mcl import MCLNet
from tabular_pretrain.pretrain.nets.schedule import StepSchedule

SMALL = {"hidden_layer_sizes": (8,), "projection_size": 4, "batch_size": 256, "random_state": 0}


def steps_for(losses, **settings):
    schedule = StepSchedule(2000, None, **settings)
    for n in range(1, len(losses) + 1):
        schedule.n_steps = 100 * n
        schedule.shorten_if_converged([9.0, *losses[:n]])  # the first is of an earlier fit
    return schedule


def test_training_winds_down_once_a_doubling_gains_too_little():
    losses = [3.0, 2.0, 1.5, 1.45, 1.44, 1.43, 1.42]
    assert steps_for(losses, tol=2).max_steps == 400
    assert steps_for(losses, tol=0.1).max_steps == 1200
    assert steps_for(losses, tol=0.01).max_steps == steps_for(losses).max_steps == 2000
    assert steps_for(losses, tol=2, least_steps=1000).max_steps == 1000


def test_the_learning_rate_does_not_jump_when_it_does():
    schedule = steps_for([3.0, 2.0], tol=2)
    assert schedule.learning_rate_factor == 1
    schedule.n_steps = 300
    assert schedule.learning_rate_factor == 0.5


def test_only_automatic_steps_follow_need_and_more_time_allows_more(rows):
    def schedule(**settings):
        return MCLNet(**SMALL, **settings).initialize(rows).make_schedule(rows, None)

    assert schedule(max_steps=700).tol is schedule(early_stopping=False).tol is None
    assert (
        schedule(max_time=60).max_steps
        > schedule().max_steps
        > schedule(early_stopping=False).max_steps
    )


def test_a_resumed_fit_remembers_that_it_was_winding_down(rows, tmp_path, monkeypatch):
    monkeypatch.setattr(StepSchedule, "steps_per_epoch", 10)
    mcl = MCLTransformer(**SMALL, tol=100, checkpoint=tmp_path / "whole").fit(rows)
    assert mcl.n_steps_ == 40
    expected, save = mcl.transform(rows), Checkpoint.save

    def save_and_die(self, net, dataset):
        save(self, net, dataset)
        if net.n_steps_ == 30:
            raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoint, "save", save_and_die)
    with pytest.raises(KeyboardInterrupt):
        mcl.set_params(checkpoint=tmp_path / "broken").fit(rows)
    np.testing.assert_array_equal(mcl.fit(rows).transform(rows), expected)
