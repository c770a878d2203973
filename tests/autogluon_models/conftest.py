from functools import cache

import pytest
from autogluon.common.utils import utils
from autogluon.tabular import TabularPredictor

from tabular_pretrain.learn import budget
from tabular_pretrain.learn.teachers import trees
from tabular_pretrain_autogluon import MCLModel


def pytest_collection_modifyitems(items):
    """Only our own warnings are errors here: AutoGluon and Ray have many."""
    for item in items:
        if item.path.parent.name == "autogluon_models":
            item.add_marker(pytest.mark.filterwarnings("ignore"))
            item.add_marker(pytest.mark.filterwarnings("error:::tabular_pretrain"))
            item.add_marker(pytest.mark.filterwarnings("error:.*WITHOUT unlabeled_data"))


@pytest.fixture(autouse=True, scope="session")
def packages_listed_once():
    """AutoGluon reads every installed package's metadata at each save and load."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(utils, "get_package_versions", cache(utils.get_package_versions))
        yield


@pytest.fixture(autouse=True)
def n_cores(monkeypatch):
    """A refit would take them all, and its threads crawl while other tests run beside it."""
    monkeypatch.setenv("AG_CPU_COUNT", "1")
    return lambda n: monkeypatch.setenv("AG_CPU_COUNT", str(n))


@pytest.fixture
def brief():
    """Hyperparameters for a fit of a tenth of a second."""
    return {"max_steps": 2, "hidden_layer_sizes": (16, 8), "teachers": ["linear"], "cv": 2}


@pytest.fixture
def brief_mixup(brief):
    return brief | {"n_propagations": 1}


@pytest.fixture
def hasty(monkeypatch):
    """For a fine-tuned generator whose accuracy is not judged."""
    monkeypatch.setattr(budget, "default_student_steps", lambda n_labeled: 5)
    monkeypatch.setattr(trees, "_N_TREES", 10)


@pytest.fixture
def with_gaps(X, y):
    return X.assign(target=y)


@pytest.fixture
def labeled(with_gaps):
    """No number is missing, or each fit would train and save one more net, to impute them."""
    return with_gaps.fillna({"income": with_gaps["income"].median()})


@pytest.fixture
def fit(labeled, pool, brief, tmp_path):
    def fit(init=None, **arguments):
        predictor = TabularPredictor(
            "target", **{"path": tmp_path / "predictor", "verbosity": 0} | (init or {})
        )
        defaults = {
            "train_data": labeled,
            "unlabeled_data": pool,
            "hyperparameters": {MCLModel: brief},
            "num_cpus": 1,
            "fit_weighted_ensemble": False,
            "raise_on_model_failure": True,
        }
        return predictor.fit(**defaults | arguments)

    return fit


@pytest.fixture
def estimators():
    """The library's estimator in each of our models, or in each fold of their bags."""

    def estimators(predictor, part=""):
        found = []
        for name in predictor.model_names(can_infer=True):
            if part in name and name.startswith(("MCL", "AMCL", "ContrastiveMixup")):
                model = predictor._trainer.load_model(name)
                folds = map(model.load_child, model.models) if hasattr(model, "models") else [model]
                found += [fold.model for fold in folds]
        return found

    return estimators
