from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import settings
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingRegressor

import tabular_pretrain
from tabular_pretrain import MCLTransformer
from tabular_pretrain.estimators import feature_scaling
from tabular_pretrain.learn import budget, evaluation, imputation
from tabular_pretrain.learn import learn as learning
from tabular_pretrain.learn.teachers import TEACHERS, gaussian_kernel, linear, trees
from tabular_pretrain.model import discriminator, gaussian_imputer
from tabular_pretrain.pretrain import training_only
from tabular_pretrain.pretrain.nets import schedule
from tabular_pretrain.pretrain.nets.mcl import MCLNet
from tabular_pretrain.support import deadline

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True, scope="session")
def one_thread():
    """Tiny networks gain nothing from threads, and crawl when another process takes a core."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


def _shorten_searches(patch):
    """Few penalties, trees, permutations and default steps, which are most of a tiny fit."""
    patch.setattr(feature_scaling, "_N_FOLDS", 2)
    patch.setattr(feature_scaling, "_SHRINKAGES", (0.15,))
    patch.setattr(feature_scaling, "_GROWTHS", ())
    patch.setattr(linear, "_INVERSE_PENALTIES", (0.3, 3.0))
    patch.setattr(discriminator, "_N_FOLDS", 2)
    patch.setattr(trees, "_N_TREES", 30)
    patch.setattr(trees, "_SPEEDUP_IN_A_FOLD", 5)
    patch.setattr(gaussian_kernel, "_N_STEPS", 5)
    patch.setattr(evaluation, "_MOST_MASKED_ROWS", 600)
    patch.setattr(imputation, "_N_PERMUTATIONS", 200)
    patch.setattr(budget, "default_student_steps", lambda n_labeled: 60)


@pytest.fixture(scope="module")
def short_searches():
    """For a whole file that does not judge accuracy, which names it in `pytestmark`."""
    with pytest.MonkeyPatch.context() as patch:
        _shorten_searches(patch)
        yield


@pytest.fixture
def short_searches_once(monkeypatch):
    """For a single test. The file's fixture would stay on for whichever tests happen to follow."""
    _shorten_searches(monkeypatch)


@pytest.fixture
def short_solver(monkeypatch):
    """Two of the imputer's iterations, since an export to ONNX takes seconds for each."""
    monkeypatch.setattr(gaussian_imputer, "_N_ITERATIONS", 2)


@pytest.fixture
def only_teachers(monkeypatch):
    """Narrows the default teachers, for fits whose parameters a test cannot set."""

    def keep(*names):
        for name in set(TEACHERS) - set(names):
            monkeypatch.setattr(TEACHERS[name], "is_suitable", False)

    return keep


@pytest.fixture
def few_trees(monkeypatch):
    """Small boosters for the estimates of training-only columns."""

    def booster(**parameters):
        return HistGradientBoostingRegressor(**parameters | {"max_iter": 10, "learning_rate": 0.4})

    monkeypatch.setattr(training_only, "_MOST_IN_A_BAG", 1)
    monkeypatch.setattr(training_only, "HistGradientBoostingRegressor", booster)


def _people(n_rows, seed):
    rng = np.random.default_rng(seed)
    job = rng.choice(["cook", "nurse", "pilot"], n_rows)
    income = np.exp(rng.normal(10, 0.5, n_rows) + (job == "pilot"))
    return pd.DataFrame(
        {
            "age": rng.integers(18, 80, n_rows),
            "job": job,
            "income": np.where(rng.random(n_rows) < 0.1, np.nan, income.round(2)),
            "city": rng.choice(np.array(["Bonn", "Lyon", "Málaga", None]), n_rows),
        }
    )


@pytest.fixture
def X():
    return _people(60, seed=0)


@pytest.fixture
def y(X):
    return (X["job"] == "pilot").to_numpy().astype(int)


@pytest.fixture
def pool():
    return _people(600, seed=1)


@pytest.fixture
def quick():
    """Parameters for a fit of a few milliseconds."""
    return {"hidden_layer_sizes": (16, 8), "max_steps": 5, "batch_size": 32, "random_state": 0}


@pytest.fixture
def quick_mixup(quick):
    """The same for Contrastive Mixup, which trains a net and builds graphs in each fold."""
    return quick | {"pretraining_steps": 2, "n_propagations": 1, "cv": 2}


@pytest.fixture
def brief():
    """Parameters for a fit of a tenth of a second."""
    transformer = MCLTransformer(hidden_layer_sizes=(16, 8), max_steps=5, batch_size=32)
    return {"transformer": transformer, "teachers": ["linear"], "max_steps": 20, "random_state": 0}


@pytest.fixture
def able(brief):
    """Parameters for a short fit that learns."""
    transformer = MCLTransformer(hidden_layer_sizes=(32, 32), max_steps=20)
    return brief | {"transformer": transformer, "max_steps": 120, "learning_rate": 0.02}


@pytest.fixture
def ensembles(monkeypatch):
    """The teachers of each fit, which the estimator does not keep."""
    seen, fit_teachers = [], learning.fit_teachers

    def recorded(*args):
        seen.append(fit_teachers(*args))
        return seen[-1]

    monkeypatch.setattr(learning, "fit_teachers", recorded)
    return seen


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def amounts(rng):
    """Nine in ten are zero."""
    X = rng.normal(size=(400, 3))
    return X, (rng.random(400) < expit(2 * X[:, 0] - 3.5)) * rng.lognormal(5, 1, 400)


@pytest.fixture
def rows():
    return np.random.default_rng(0).normal(size=(600, 5)).astype(np.float32)


@pytest.fixture
def pretrainings(monkeypatch):
    """The mask probability of each net that is really trained."""
    seen, fit_loop = [], MCLNet.fit_loop

    def counted(net, *args):
        seen.append(net.mask_probability)
        return fit_loop(net, *args)

    monkeypatch.setattr(MCLNet, "fit_loop", counted)
    return seen


@pytest.fixture
def now(monkeypatch):
    """Holds the time of a clock that moves on by a hundredth of a second whenever it is read."""
    seconds = [0.0]

    def clock():
        seconds[0] += 0.01
        return seconds[0]

    monkeypatch.setattr(deadline, "monotonic", clock)
    monkeypatch.setattr(schedule, "monotonic", clock)
    return seconds


@contextmanager
def _ray_kept_local(home):
    """Any Ray stays on this machine. Unless it finds a cluster's file, it asks the clouds."""
    from ray._private import ray_constants

    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(home))
        patch.delenv("RAY_ADDRESS", raising=False)
        patch.setenv("RAY_worker_niceness", "0")  # or other tests would starve the workers
        patch.setenv("RAY_TRAIN_HEALTH_CHECK_INTERVAL_S", "0.2")  # each checkpoint waits for one
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        patch.setenv(ray_constants.ENABLE_RAY_CLUSTERS_ENV_VAR, "0")
        patch.setattr(ray_constants, "ENABLE_RAY_CLUSTER", False)
        yield


@pytest.fixture
def ray_kept_local(tmp_path_factory):
    with _ray_kept_local(tmp_path_factory.mktemp("home")):
        yield


@pytest.fixture(scope="module")
def local_ray(tmp_path_factory):
    """One for all the tests of a file, since each new worker must import torch."""
    import ray

    with _ray_kept_local(tmp_path_factory.mktemp("home")):
        ray.init(address="local", num_cpus=2, include_dashboard=False)
        yield
        ray.shutdown()


class Subject:
    """One of the public estimators, small enough to fit in a tenth of a second."""

    def __init__(self, name):
        self.name = name

    def make(self, **parameters):
        cls = getattr(tabular_pretrain, self.name)
        settings = {"max_steps": 4, "batch_size": 16, "random_state": 0, "precision": "float32"}
        network = {"hidden_layer_sizes": (8, 8), "projection_size": 4}
        if self.name.startswith("Pretrained"):
            network["max_steps"] = parameters.get("max_steps", 4)
            for name in {"encoder", "preprocessor"} & set(parameters):
                network[name] = parameters.pop(name)
            mcl = tabular_pretrain.MCLTransformer(**network, batch_size=16)
            return cls(
                **settings | {"transformer": mcl, "teachers": ["linear"], "cv": 2} | parameters
            )
        known = {"cv": 2, "n_propagations": 2} | network
        settings |= {key: value for key, value in known.items() if key in cls().get_params()}
        return cls(**settings | parameters)

    @staticmethod
    def output(estimator, X):
        methods = ("transform", "predict_proba", "predict")
        return next(getattr(estimator, name) for name in methods if hasattr(estimator, name))(X)

    def fit_output(self, X, y, pool=None, **parameters):
        return self.output(self.make(**parameters).fit(X, y, X_unlabeled=pool), X)


ESTIMATORS = [
    name for name in tabular_pretrain.__all__ if name.endswith(("former", "ifier", "ssor"))
]


@pytest.fixture(params=ESTIMATORS, scope="session")
def subject(request):
    return Subject(request.param)


@pytest.fixture(
    params=[x for x in ESTIMATORS if not x.startswith(("AMCL", "DAE", "VIME"))], scope="session"
)
def kind(request):
    """For what no pretext task has a say in: MCL stands for the transformers that share its fit."""
    return Subject(request.param)


@pytest.fixture(scope="session")
def subject_named():
    return Subject


@pytest.fixture(
    params=["MCLTransformer", "ContrastiveMixupClassifier", "PretrainedClassifier"], scope="session"
)
def reader(request):
    """For tests of many fits: one estimator for each way in which a table reaches the front end."""
    return Subject(request.param)
