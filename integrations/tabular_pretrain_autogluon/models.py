"""A model for each method, and ways to add them to AutoGluon's own.

AutoGluon's pickles name this module, so the models must stay in it.
"""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from autogluon.common.space import Categorical, Real
from autogluon.tabular.configs.hyperparameter_configs import get_hyperparameter_config
from autogluon.tabular.registry import ag_model_registry
from sklearn.frozen import FrozenEstimator

from tabular_pretrain import AMCLTransformer, ContrastiveMixupTransformer, MCLTransformer

from .pretraining_model import PretrainingModel
from .training_only import TRAINING_ONLY, checked_names


def _masking_space() -> dict[str, Any]:
    """Return the search space that all the models share."""
    return {
        "mask_probability": Real(0.1, 0.7, default=0.3),
        "corruption": Categorical("marginal", "cutmix", "zero"),
    }


class MCLModel(PretrainingModel):
    """An AutoGluon model that fits `PretrainedClassifier` or `PretrainedRegressor` with MCL.

    Its hyperparameters are the parameters of that predictor and of `MCLTransformer`. A name that
    they share sets both, unless it follows `pretraining__` or `fine_tuning__`.

    See Also
    --------
    with_pretraining : Adds the models to one of AutoGluon's portfolios.
    tabular_pretrain.PretrainedClassifier : Predicts classes, without tuning.
    tabular_pretrain.MCLTransformer : The default method, as features for your own model.

    Notes
    -----
    The teachers are weighted on AutoGluon's validation rows. A whole bag fine-tunes for at most as
    long as three single fits, and needs about a second for each fold. A bag that AutoGluon would
    skip does not pretrain.

    AutoGluon gives a refit no time limit, so it keeps to the first fit's limit and steps. It also
    keeps to the predictor's groups or time order. It trains on `tuning_data` too, whose rows get
    the mean weight if they have none.

    It trains on the CPU unless `fit(num_gpus=1)` or the hyperparameter `"ag.num_gpus"` grants it a
    GPU, which has never been run on a real one.

    Examples
    --------
    >>> TabularPredictor(label="y").fit(  # doctest: +SKIP
    ...     labeled, unlabeled_data=pool, hyperparameters={MCLModel: {"pretraining__tol": 0.3}}
    ... )
    """

    ag_key = ag_name = "MCL"
    _transformer_classes: ClassVar = {"pretraining": MCLTransformer}

    def _get_default_searchspace(self) -> dict[str, Any]:
        return _masking_space()


class AMCLModel(PretrainingModel):
    """An AutoGluon model like `MCLModel`, which pretrains with `AMCLTransformer`.

    See Also
    --------
    MCLModel : A model that pretrains on `unlabeled_data`.
    tabular_pretrain.AMCLTransformer : Also learns which columns not to hide together.

    Examples
    --------
    >>> TabularPredictor(label="y").fit(  # doctest: +SKIP
    ...     labeled, unlabeled_data=pool, hyperparameters={AMCLModel: {}}
    ... )
    """

    ag_key = ag_name = "AMCL"
    _transformer_classes: ClassVar = {"pretraining": AMCLTransformer}

    def _get_default_searchspace(self) -> dict[str, Any]:
        return _masking_space() | {"mask_shrinkage": Real(0.0, 0.3, default=0.05)}


class ContrastiveMixupModel(PretrainingModel):
    """An AutoGluon classifier like `MCLModel`, with Contrastive Mixup between its two stages.

    That stage is a `ContrastiveMixupTransformer`, whose hyperparameters may follow `mixup__`. It
    uses labels, so each fold of a bag has its own.

    See Also
    --------
    MCLModel : A model that pretrains on `unlabeled_data`.
    tabular_pretrain.ContrastiveMixupTransformer : Features that also learn from the classes.

    Examples
    --------
    >>> TabularPredictor(label="y").fit(  # doctest: +SKIP
    ...     labeled, unlabeled_data=pool, hyperparameters={ContrastiveMixupModel: {}}
    ... )
    """

    ag_key, ag_name = "CMIXUP", "ContrastiveMixup"
    ag_priority = 20  # it is the slowest, so it takes the time that the others leave
    _supported_problem_types: ClassVar = ["binary", "multiclass"]
    _transformer_classes: ClassVar = {
        "pretraining": MCLTransformer,
        "mixup": ContrastiveMixupTransformer,
    }

    def _transformer(self, stages: dict[str, Any], pretrained: FrozenEstimator) -> Any:
        return stages["mixup"].set_params(pretrained=pretrained)

    def _fit(self, *args: Any, **kwargs: Any) -> None:
        super()._fit(*args, **kwargs)
        mixup = self.model.transformer_
        if self.params_trained:
            self.params_trained["mixup__max_steps"] = mixup.n_steps_

    def _get_default_searchspace(self) -> dict[str, Any]:
        return _masking_space() | {"mixup_alpha": Real(0.0, 0.5, default=0.2)}


MODELS = {model.ag_key: model for model in (MCLModel, AMCLModel, ContrastiveMixupModel)}


def register() -> None:
    """Make "MCL", "AMCL" and "CMIXUP" usable as keys of `hyperparameters`.

    Calling it again does nothing.

    See Also
    --------
    with_pretraining : Adds the models to one of AutoGluon's portfolios.

    Notes
    -----
    Keys are registered in one process only. Where Ray runs dynamic stacking, as in the `good`,
    `high` and `best` presets, use the classes or `with_pretraining`. With classes,
    `included_model_types` and `excluded_model_types` must name the class too.

    Examples
    --------
    >>> register()  # doctest: +SKIP
    >>> TabularPredictor(label="y").fit(  # doctest: +SKIP
    ...     labeled, unlabeled_data=pool, hyperparameters={"GBM": {}, "MCL": {}}
    ... )
    """
    for model in MODELS.values():
        if not ag_model_registry.exists(model):
            ag_model_registry.add(model)


def with_pretraining(
    portfolio: str | Mapping[Any, Any] = "default",
    *,
    models: Sequence[Any] = ("MCL",),
    training_only_features: Sequence[str] | None = None,
) -> dict[Any, Any]:
    """Return `hyperparameters` that hold one of AutoGluon's portfolios, and our models.

    Parameters
    ----------
    portfolio : str or dict
        "default" is that of the `medium` preset, "light" that of `good`, and "zeroshot" that of
        `high` and `best`.
    models : list of "MCL", "AMCL", "CMIXUP" or model classes
    training_only_features : list of str, or None
        Columns of the training data or of `unlabeled_data` that will not be known when predicting.
        Our models learn from their values in `unlabeled_data`. The feature generator and the other
        models never see them, and `predict` does not need them.

    See Also
    --------
    MCLModel : A model that pretrains on `unlabeled_data`.
    register : Lets keys stand for the models' classes.

    Examples
    --------
    >>> {"GBM", MCLModel} <= set(with_pretraining())
    True
    """
    chosen: list[Any] = [MODELS.get(model, model) for model in models]
    if not all(hasattr(model, "ag_key") for model in chosen):
        raise ValueError(f"models must be a list of {list(MODELS)}. Got {models!r} instead.")
    base = get_hyperparameter_config(portfolio) if isinstance(portfolio, str) else portfolio
    names = checked_names(training_only_features)
    if not any(isinstance(key, int) or key == "default" for key in base):
        return _with_models(base, chosen, names)
    first_level = 1 if 1 in base else "default"  # the portfolio is keyed by stack level
    return {**base, first_level: _with_models(base.get(first_level, {}), chosen, names)}


def _with_models(
    portfolio: Mapping[Any, Any], models: list[Any], training_only: list[str]
) -> dict[Any, Any]:
    """Return the portfolio with the models that it lacks, and with ours told of `training_only`."""
    added = [model for model in models if not {model, model.ag_key} & set(portfolio)]
    whole = {**portfolio, **{model: {} for model in added}}
    if not training_only:
        return whole
    for key, given in whole.items():
        if key in MODELS or (isinstance(key, type) and issubclass(key, PretrainingModel)):
            configs = given if isinstance(given, list) else [given]
            whole[key] = [{TRAINING_ONLY: training_only, **config} for config in configs]
    return whole
