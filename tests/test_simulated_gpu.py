"""Where tensors are, on a simulated GPU. `test_gpu.py` is for a real one."""

import copy
import io
import pickle

import joblib
import numpy as np
import pytest
import torch

import tabular_pretrain
from tabular_pretrain import MCLTransformer
from tabular_pretrain.pretrain.nets.mcl import MCLNet
from tests.simulated_gpu import is_on_gpu, simulated_gpu

pytestmark = [
    pytest.mark.skipif(torch.cuda.is_available(), reason="a pickle would find the GPU"),
    pytest.mark.usefixtures("short_searches"),
]


def net_of(estimator):
    return getattr(estimator, "transformer_", estimator).net_


@pytest.mark.parametrize(
    ("kind", "fault", "message"),
    [
        ("cuda", lambda tensor: tensor + torch.ones(2), "two devices"),
        ("cuda", lambda tensor: torch.cat([tensor[:1].exp(), torch.ones(2)]), "two devices"),
        ("cuda", lambda tensor: torch.ones(2)[tensor.long()], "two devices"),
        ("cuda", lambda tensor: torch.nn.Linear(2, 2)(tensor), "two devices"),
        ("cuda", lambda tensor: np.asarray(2 * tensor), "to numpy"),
        ("mps", lambda tensor: tensor.double(), "float64"),
        ("mps", lambda tensor: torch.as_tensor(np.ones(2), device="mps"), "float64"),
    ],
)
def test_the_simulation_raises_where_a_gpu_would(kind, fault, message):
    with simulated_gpu(kind), pytest.raises((RuntimeError, TypeError), match=message):
        fault(torch.ones(2, device=kind))


def test_a_pickle_of_its_tensors_needs_the_gpu():
    with simulated_gpu():
        content = pickle.dumps(torch.nn.Linear(2, 2).to("cuda"))
    with pytest.raises(RuntimeError, match="on a CUDA device"):
        pickle.loads(content)


def test_a_fit_on_apples_gpu_opens_without_one(subject, X, y, pool, tmp_path):
    """It has the rules of CUDA, and no float64 either."""
    check_opens_without_a_gpu(subject, "mps", X, y, pool, tmp_path)


@pytest.mark.parametrize("name", ["MCLTransformer", "PretrainedClassifier"])
def test_a_fit_on_cuda_opens_without_it(subject_named, name, X, y, pool, tmp_path):
    check_opens_without_a_gpu(subject_named(name), "auto", X, y, pool, tmp_path)


def check_opens_without_a_gpu(subject, device, X, y, pool, tmp_path):
    with simulated_gpu("cuda" if device == "auto" else device):
        fitted = subject.make(device=device).fit(X, y, X_unlabeled=pool)
        expected = subject.output(fitted, X)
        joblib.dump(fitted, tmp_path / "pickle")
        fitted.save(tmp_path / "model")
        for each in (fitted, joblib.load(tmp_path / "pickle"), copy.deepcopy(fitted)):
            assert all(map(is_on_gpu, net_of(each).module_.parameters()))
        np.testing.assert_array_equal(subject.output(each, X), expected)
    for loaded in (joblib.load(tmp_path / "pickle"), tabular_pretrain.load(tmp_path / "model")):
        assert net_of(loaded).device_ == "cpu"
        np.testing.assert_allclose(subject.output(loaded, X), expected, atol=1e-5)


@pytest.mark.parametrize("passthrough", [True, False])
def test_other_features_need_no_float64_on_the_device(passthrough, quick):
    X = np.random.default_rng(0).normal(size=(100, 40))
    mcl = MCLTransformer(**quick, passthrough=passthrough, precision="float32")
    with simulated_gpu("mps"):
        features = mcl.set_params(device="mps").fit_transform(X)
    np.testing.assert_allclose(features, mcl.set_params(device="cpu").fit_transform(X), atol=1e-4)


@pytest.mark.parametrize("name", ["ContrastiveMixupClassifier", "PretrainedClassifier"])
def test_a_pool_without_room_is_sent_in_batches(subject_named, name, X, y, pool):
    settings = {"teachers": "auto"} if name == "PretrainedClassifier" else {}
    with simulated_gpu(), pytest.MonkeyPatch.context() as patch:
        expected = subject_named(name).fit_output(X, y, pool, **settings)
        patch.setattr(torch.cuda, "mem_get_info", lambda device: (0, 0))
        output = subject_named(name).fit_output(X, y, pool, **settings)
    np.testing.assert_array_equal(output, expected)


@pytest.mark.parametrize("on_arrival", ["cpu", "cuda"])
def test_a_net_trains_on_after_a_journey(on_arrival, rows, quick):
    with simulated_gpu():
        joblib.dump(MCLNet(**quick, precision="float32").fit(rows), file := io.BytesIO())
    net = joblib.load(file)
    with simulated_gpu():
        net.move_to(on_arrival)
        assert net.partial_fit(rows).n_steps_ == 10


@pytest.mark.parametrize(
    ("capability", "kernels"),
    [
        ((8, 6), ["sm_80"]),
        ((12, 0), ["sm_90", "compute_90"]),
        ((9, 0), ["sm_90a"]),
        ((9, 4), ["gfx942"]),
    ],
)
def test_auto_takes_a_gpu_that_the_build_has_kernels_for(capability, kernels, rows, quick):
    with simulated_gpu("cuda", capability, kernels):
        assert MCLNet(**quick).initialize(rows).device_ == "cuda"


@pytest.mark.parametrize(
    ("capability", "kernels"),
    [((6, 1), ["sm_75", "sm_120", "compute_120"]), ((12, 0), ["sm_90"]), ((7, 0), ["sm_75"])],
)
def test_auto_leaves_any_other_gpu_alone(capability, kernels, rows, quick):
    with simulated_gpu("cuda", capability, kernels) as gpu:
        assert MCLNet(**quick).fit(rows).device_ == "cpu"
    assert not gpu.n_results
