"""What the models share: pretrain without labels, then fit one of the library's predictors."""

import inspect
import logging
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from autogluon.common.space import Space
from autogluon.core.models import BaggedEnsembleModel
from autogluon.core.utils.exceptions import TimeLimitExceeded
from autogluon.tabular.models.abstract.abstract_torch_model import AbstractTorchModel
from sklearn.frozen import FrozenEstimator

from tabular_pretrain import LabelsUnlikePoolWarning, PretrainedClassifier, PretrainedRegressor
from tabular_pretrain.estimators.transformer import PretrainingTransformer
from tabular_pretrain.learn.budget import PRETRAINING_SHARE, default_student_steps
from tabular_pretrain.learn.teachers.gaussian_process import MOST_KERNEL_ROWS
from tabular_pretrain.support.deadline import Deadline
from tabular_pretrain.support.types import Vector
from tabular_pretrain.support.warning import warn_the_caller

from .arguments import CLASS_PREFIX, class_names, columns_to_read, make_stages, rename_class_weight
from .context import limited_threads, locals_of, set_limits
from .folder import HAS_STRUCTURE, PredictorFolder, n_rows_to_use, sample_pool
from .patches import patch_stack_levels
from .pickling import pack, unpack, upgrade_model_state
from .splits import splits_for_refit
from .training_only import TRAINING_ONLY, checked_names, with_columns_of_index

logger = logging.getLogger("autogluon.tabular_pretrain")  # follows the predictor's verbosity

# The folds of a bag share the steps of this many fits, since their mean evens out the noise.
_FINE_TUNINGS_PER_BAG = 3
_MIN_REFIT_SECONDS = 1.0  # AutoGluon drops a model whose time runs out before it starts
_BYTES_FOR_TORCH = 300_000_000  # whatever the table
_BYTES_PER_CELL = 32  # a few copies, as the frame is read and encoded
_BYTES_PER_KERNEL_ENTRY = 24  # the Gaussian process has three float64 matrices
_NO_COPY = (
    "the predictor's folder has no copy. To keep one, import tabular_pretrain_autogluon before the "
    "first fit, leave cache_data on, and do not call save_space."
)
_COPY_LACKS_COLUMNS = "the kept copy lacks this stack level's inputs. Use the model at level 1."


@dataclass(frozen=True)
class BagPretraining:
    """The pretraining that the folds of a bag share."""

    transformer: PretrainingTransformer
    had_pool: bool
    n_folds: int = 1
    time_limit: float | None = None  # of the whole bag


class PretrainingModel(AbstractTorchModel):
    """The base of the models. A subclass names its transformers and its search space."""

    ag_priority = 75  # after LightGBM and the random forest
    seed_name = "random_state"
    _supported_problem_types: ClassVar = ["binary", "multiclass", "regression", "quantile"]
    _default_auxiliary_params_extra: ClassVar = {
        "valid_raw_types": ["bool", "int", "float", "category", "object"],
        "drop_unique": False,  # such a column may vary in the pool
    }
    # A worker process takes about as long to import torch as a fold takes to fit.
    _default_ag_args_ensemble_extra: ClassVar = {
        "fold_fitting_strategy": "sequential_local",
        "vary_seed_across_folds": True,
    }
    _transformer_classes: ClassVar[dict[str, type]]

    _shared: BagPretraining | None = None
    _columns: dict[str, str]  # those that are read, and the names that the estimator gets

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        patch_stack_levels()

    @property
    def _folder(self) -> PredictorFolder | None:
        return PredictorFolder.from_model_path(self.path)

    @property
    def _is_quantity(self) -> bool:
        return self.problem_type in ("regression", "quantile")

    def _stages(self) -> dict[str, Any]:
        """Return a new estimator for each stage of the fit."""
        predictor = PretrainedRegressor if self._is_quantity else PretrainedClassifier
        classes = self._transformer_classes | {"fine_tuning": predictor}
        given = {k: v for k, v in self._get_model_params().items() if k != TRAINING_ONLY}
        return make_stages(classes, given, type(self).__name__)

    def _training_only_features(self, pool: pd.DataFrame | None) -> list[str]:
        """Return the training-only columns, which the predictor's `fit` must have hidden."""
        names = checked_names(self._get_model_params().get(TRAINING_ONLY))
        hidden = set(names) - set(self.features) if pool is None else pool.index.names
        if late := [name for name in names if name not in hidden]:
            raise ValueError(
                f"{TRAINING_ONLY} holds {late}, which the predictor's first fit did not set apart. "
                "Name them in the hyperparameters of TabularPredictor.fit."
            )
        return names

    def _preprocess_set_features(self, *args: Any, **kwargs: Any) -> None:
        super()._preprocess_set_features(*args, **kwargs)
        self._columns = columns_to_read(self.features, self.feature_metadata)

    def _preprocess(self, X: pd.DataFrame, **kwargs: Any) -> pd.DataFrame:
        return X[list(self._columns)].rename(columns=self._columns)

    def _find_pool(self, given: pd.DataFrame | None, deadline: Deadline) -> pd.DataFrame | None:
        """Return the pool that AutoGluon has passed, or else the copy in the predictor's folder."""
        folder, pool = self._folder, given
        if folder and given is None:
            pool = folder.load_pool()
        names = self._training_only_features(pool)
        if pool is not None and set(self.features) <= set(pool):
            if not len(pool):
                return None
            return with_columns_of_index(self.preprocess(sample_pool(pool, deadline)), names)
        if self._shared and not self._shared.had_pool:
            return None  # the bag's template has already warned, if it had to
        if pool is not None:
            self._warn_of_lost_pool(_COPY_LACKS_COLUMNS)
        elif self._shared or (folder and folder.had_pool()):
            self._warn_of_lost_pool(_NO_COPY)
        return None

    def _warn_of_lost_pool(self, reason: str) -> None:
        message = (
            f"{type(self).__name__} trains WITHOUT unlabeled_data: AutoGluon does not pass it to "
            f"this step, and {reason}"
        )
        logger.warning(f"\tWarning: {message}")
        warn_the_caller(message)

    def _pretrain(
        self, X: pd.DataFrame, pool: pd.DataFrame | None, device: str, deadline: Deadline
    ) -> PretrainingTransformer:
        """Fit the stage that uses no labels, and log which rows it has seen."""
        share = deadline.share(PRETRAINING_SHARE)
        transformer = set_limits(self._stages()["pretraining"], device, share)
        transformer.fit(X, X_unlabeled=pool)
        used = f"the {len(X):,} training rows, as there are no unlabelled ones"
        if pool is not None:
            used = f"{len(pool):,} unlabelled rows"
            if transformer.n_pretraining_rows_ > len(pool):
                used += f" and the {len(X):,} training rows"
        logger.info(f"\tPretrained for {transformer.n_steps_:,} steps on {used}.")
        return transformer

    def _transformer(self, stages: dict[str, Any], pretrained: FrozenEstimator) -> Any:
        """Return what the predictor is given as its `transformer`."""
        return pretrained

    def validate_fit_resources(self, **kwargs: Any) -> None:
        """Pretrain once for a whole bag.

        AutoGluon has no hook for work that folds share. A bag calls this method on the template
        that its folds are copied from, with the rows, the pool and the time limit.
        """
        super().validate_fit_resources(**kwargs)
        if self.is_initialized() or self._shared or "X" not in kwargs or self._is_untuned(kwargs):
            return
        if bag := locals_of(BaggedEnsembleModel.validate_fit_resources).get("self"):
            bag.validate_fit_args(**kwargs)  # it would check them only after the pretraining
        X = kwargs["X"]
        if kwargs.get("sample_weight") is not None or X.columns[-1] is None:
            X = X.iloc[:, :-1]  # AutoGluon appends the weights, at times as an empty column
        # X holds every fold's validation rows, so no label may be used here.
        model = self.convert_to_template()
        model.initialize(X=X, feature_metadata=bag.feature_metadata if bag else None)
        model._validate_fit_memory_usage(X=X, X_unlabeled=kwargs.get("X_unlabeled"))
        allowed = {key: kwargs.get(key, "auto") for key in ("num_cpus", "num_gpus")}
        limits = model._preprocess_fit_args(**allowed, time_limit=kwargs.get("time_limit"))
        if (deadline := Deadline(limits["time_limit"])).has_passed:
            raise TimeLimitExceeded
        pool = model._find_pool(kwargs.get("X_unlabeled"), deadline)
        device = self._resolve_fit_device(limits["num_gpus"])
        with limited_threads(int(limits["num_cpus"])):
            transformer = model._pretrain(model.preprocess(X), pool, device, deadline)
        transformer.net_.move_to("cpu")
        n_folds = kwargs.get("k_fold") or 1
        self._shared = BagPretraining(transformer, pool is not None, n_folds, limits["time_limit"])

    def _is_untuned(self, kwargs: dict[str, Any]) -> bool:
        """Return whether this is the call that tuning makes before it fills in the search space."""
        defaults = self._get_default_searchspace() if "stack_name" in kwargs else {}
        return any(isinstance(value, Space) for value in (defaults | self._user_params).values())

    def hyperparameter_tune(self, *args: Any, **kwargs: Any) -> Any:
        """Tune as AutoGluon does, and warn if the trials will have no pool."""
        # Without bagging, the trainer holds the pool but leaves it out of this call.
        caller = getattr(inspect.currentframe(), "f_back", None)
        pool = kwargs.get("X_unlabeled", caller.f_locals.get("X_unlabeled") if caller else None)
        folder = self._folder
        if pool is not None and not (folder and folder.keep_pool(pool)):
            self._warn_of_lost_pool(_NO_COPY)
        return super().hyperparameter_tune(*args, **kwargs)

    def _fit(
        self,
        X: pd.DataFrame,
        y: pd.Series,
        X_val: pd.DataFrame | None = None,
        y_val: pd.Series | None = None,
        X_unlabeled: pd.DataFrame | None = None,
        time_limit: float | None = None,
        sample_weight: Vector | None = None,
        sample_weight_val: Vector | None = None,
        num_cpus: int = 1,
        num_gpus: float = 0,
        **kwargs: Any,
    ) -> None:
        deadline, device = Deadline(time_limit), self._resolve_fit_device(num_gpus)
        stages, X, pool = self._stages(), self.preprocess(X), self._find_pool(X_unlabeled, deadline)
        shared, self._shared = self._shared, None
        if sample_weight is not None:
            # A refit takes in the tuning rows, which may have no weights. The others' mean is 1.
            sample_weight = pd.Series(sample_weight).fillna(1.0).to_numpy()
        predictor = stages["fine_tuning"]
        if pool is not None:
            predictor.set_params(training_only_features=[c for c in pool if c not in X] or None)
        cv = predictor.cv
        self._adapt_to_the_predictor(predictor)
        share_of_steps = 1.0
        if shared and predictor.max_steps == "auto":
            share_of_steps = min(1, _FINE_TUNINGS_PER_BAG / shared.n_folds)
            predictor.set_params(max_steps=round(share_of_steps * default_student_steps(len(X))))
        with limited_threads(int(num_cpus)), self._warning_of_bias_once():
            if shared and list(shared.transformer.feature_names_in_) == list(X):
                pretrained = shared.transformer
                pretrained.net_.move_to(device)
            else:
                if shared:
                    logger.warning(
                        "\tThis fold pretrains anew, as ag_args_fit filters its columns."
                    )
                pretrained = self._pretrain(X, pool, device, deadline)
            predictor.set_params(transformer=self._transformer(stages, FrozenEstimator(pretrained)))
            self.model = set_limits(predictor, device, deadline).fit(
                X,
                self._target(y),
                X_unlabeled=pool,
                sample_weight=sample_weight,
                X_val=None if X_val is None else self.preprocess(X_val),
                y_val=None if X_val is None else self._target(y_val),
                sample_weight_val=None if X_val is None else sample_weight_val,
            )
        predictor.set_params(cv=cv)  # a list of splits would save each row's fold with the model
        if time_limit is not None:
            whole_limit = (shared and shared.time_limit) or time_limit
            self._limit_the_refit(whole_limit, time_limit, pretrained.n_steps_, share_of_steps)

    def _adapt_to_the_predictor(self, estimator: Any) -> None:
        """Set the parameters that depend on the predictor's classes, groups or time order."""
        if (folder := self._folder) is None:
            return
        learner = folder.load_learner()
        if isinstance(weights := getattr(estimator, "class_weight", None), Mapping):
            estimator.set_params(class_weight=rename_class_weight(weights, learner.label_cleaner))
        if isinstance(estimator.cv, str | int):
            splits = splits_for_refit(hasattr(learner, HAS_STRUCTURE))
            estimator.set_params(cv=splits or estimator.cv)

    @contextmanager
    def _warning_of_bias_once(self) -> Iterator[None]:
        """Let only one of a predictor's folds and models warn that its labels are biased."""
        folder = self._folder
        with warnings.catch_warnings():
            if folder and not folder.should_warn_of_bias():
                warnings.simplefilter("ignore", LabelsUnlikePoolWarning)
            yield
        if folder and self.model._fitted.pool_coverage.is_biased:
            folder.note_warning_of_bias()

    def _limit_the_refit(
        self, whole_limit: float, own_limit: float, n_pretraining_steps: int, share_of_steps: float
    ) -> None:
        """Record this fit's steps and time, which a refit then takes as its hyperparameters.

        AutoGluon gives a refit no time limit, and steps alone bound neither the teachers nor the
        reading of the table.
        """
        seconds = max(own_limit / share_of_steps, _MIN_REFIT_SECONDS)
        asked = self._stages()["fine_tuning"].max_time
        self.params_trained |= {
            "ag.max_time_limit": float(max(whole_limit, _MIN_REFIT_SECONDS)),
            "pretraining__max_steps": n_pretraining_steps,
            "fine_tuning__max_steps": round(self.model.n_steps_ / share_of_steps),
            "fine_tuning__max_time": float(min(seconds, asked or seconds)),
        }

    def _target(self, y: pd.Series) -> pd.Series:
        """Return the labels as the estimator takes them."""
        return y if self._is_quantity else class_names(y)

    def _predict_proba(self, X: pd.DataFrame, **kwargs: Any) -> np.ndarray:
        X = self.preprocess(X, **kwargs)
        if self.problem_type == "regression":
            return self.model.predict(X)
        if self.problem_type == "quantile":
            return self.model.predict_quantiles(X, self.quantile_levels)
        probabilities = np.zeros((len(X), self.num_classes))  # a fold may lack a class
        if len(X):
            seen = [int(name.removeprefix(CLASS_PREFIX)) for name in self.model.classes_]
            probabilities[:, seen] = self.model.predict_proba(X)
        return self._convert_proba_to_unified_form(probabilities)

    def _estimate_memory_usage(
        self, X: pd.DataFrame, X_unlabeled: pd.DataFrame | None = None, **kwargs: Any
    ) -> int:
        n_rows = len(X) + (0 if X_unlabeled is None else n_rows_to_use(X_unlabeled))
        kernels = _BYTES_PER_KERNEL_ENTRY * min(len(X), MOST_KERNEL_ROWS) ** 2
        return _BYTES_FOR_TORCH + _BYTES_PER_CELL * n_rows * X.shape[1] + kernels

    def __getstate__(self) -> dict[str, Any]:
        """Return the state for AutoGluon's pickle, with the estimators as `save` writes them."""
        state = dict(vars(self), model=pack(self.model))
        if self._shared:
            state["_shared"] = vars(self._shared) | {"transformer": pack(self._shared.transformer)}
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(upgrade_model_state(state), model=unpack(state["model"]))
        if shared := state.get("_shared"):
            self._shared = BagPretraining(**shared | {"transformer": unpack(shared["transformer"])})

    def get_device(self) -> str:
        """Return the device of the fitted net, as AutoGluon asks of a torch model."""
        return self.model.net_.device_

    def _set_device(self, device: str) -> None:
        self.model.net_.move_to(device)

    @classmethod
    def _get_default_ag_args(cls) -> dict[str, Any]:
        # Above the first level, the other models' predictions would dominate what is pretrained on.
        return super()._get_default_ag_args() | {"valid_stacker": False}

    @classmethod
    def _class_tags(cls) -> dict[str, Any]:
        return {"handles_text": True}

    def _more_tags(self) -> dict[str, Any]:
        return {"can_refit_full": True}
