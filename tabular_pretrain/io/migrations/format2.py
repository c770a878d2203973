"""From the parts of format 2 to those of format 3.

`load` passes each part through `upgrade` as it is decoded, so a part's own parts are already
today's objects. In format 2 an estimator held the pieces of its model itself, and the later
releases that wrote it added pieces which the earlier files lack.
"""

from dataclasses import replace
from typing import Annotated, Any

import numpy as np
import pandas as pd
from scipy.stats import norm
from torch import Tensor, nn

from ...model.evaluation import Evaluation, LabeledRecord, PoolCoverage
from ...model.missing_cost import MissingCost
from ...model.model import Model
from ...model.residuals import Tally
from ...model.sample_test import SampleProfile
from ...model.summary import SampleSummary, levels_to_keep
from ...model.targets.classes import Classes
from ...model.targets.quantity import Quantity
from ...model.targets.statistics import constant
from ...model.targets.target import Target
from ...model.teacher_blend import LogisticHead, TeacherBlend
from ...model.typical_rows import N_SLICES, TypicalRows, level_mask
from ...pretrain.encoder import FittedEncoder
from ...pretrain.layers.part import ModulePart
from ...support.parts import Key, NotRecorded, State
from ...tables.frames import made_unique
from ...tables.seen_rows import SeenRows, digest_of
from . import format3, front_end

# These are left as dicts, for the part that held them to take apart.
_DISSOLVED = {
    "blend",
    "fine_tuned",
    "found_reach",
    "gap_cost",
    "held_out",
    "held_out_labels",
    "held_out_traces",
    "linear_path",
    "mixup_predictor_net",
    "tally",
}
_OF_A_PREDICTOR = (
    *("net", "n_steps", "n_unlabeled_rows", "teacher_weights", "word_effects"),
    *("classes", "log_class_weights", "scale"),
    *("predictor", "linear", "blend", "temperature", "predictor_share"),
    *("typical_rows", "held_out", "reach", "gap_filler", "gap_cost"),
)
_LINEAR_FLOOR = 1e-5  # of the probabilities of Contrastive Mixup's logistic regression
_STEEPEST = 2.0  # the largest weight of the predictions in the residuals of each level


def upgrade(kind: str, state: State) -> tuple[str | None, State]:
    """Return a part's kind and state in format 3. The kind is None if it has no successor."""
    if kind in _DISSOLVED:
        return None, state
    if kind in front_end.UPGRADES:
        return kind, front_end.UPGRADES[kind](state)
    if kind == "student_head":
        return kind, {"cuts": None, "gaps": None} | state
    if kind == "fitted_encoder":
        return _encoder(state)
    if "attributes" in state:  # an estimator, which may be a user's subclass of any name
        state = {key: state[key] for key in state.keys() - {"n_features_in", "feature_names_in"}}
        if "transformer" in state:
            old = {key: state.pop(key) for key in _OF_A_PREDICTOR if key in state}
            state["model"] = _model(old, state["transformer"]._encoder)
    return kind, state


def _not_recorded(what: str) -> Any:
    return NotRecorded(f"This model was saved by a release that did not keep {what}. Fit it again.")


def _encoder(state: State) -> tuple[str, State]:
    # The names were worked out at each call then. A user's next step may be fitted on them.
    state["names"] = made_unique(state["features"].names)
    if (fine_tuned := state.pop("fine_tuned", None)) is None:
        return "fitted_encoder", state
    outcomes = fine_tuned["outcomes"]
    old = fine_tuned | {"classes" if isinstance(outcomes, np.ndarray) else "scale": outcomes}
    model = _model(old, FittedEncoder.from_state(dict(state)))
    state["names"] = made_unique([*state["names"], *fine_tuned["columns"].names])
    return "fine_tuned_encoder", state | {"model": model, "columns": fine_tuned["columns"]}


def _model(old: State, encoder: FittedEncoder) -> Model:
    target: Target
    if "scale" in old:
        target = Quantity(np.empty(0), old["scale"])
    else:
        target = Classes(np.empty(0, int), old["classes"], old.get("log_class_weights", 0.0))
    if "predictor" in old:
        student, share = _mixup_blend(old, encoder), old["predictor_share"]
        teacher_weights = pd.Series([share, 1 - share], ["MixupTeacher", "linear"], name="weight")
    else:
        student, teacher_weights = old["net"], old.get("teacher_weights")
        old["net"].target = target

    reach, cost = old.get("reach") or {}, old.get("gap_cost")
    coverage = _not_recorded("track of which rows are like the labelled ones")
    if reach:
        max_widening = cost["most_usual"] if cost else 1.0
        is_biased, profile = _sample_profile(old["held_out"], reach, target)
        fair = [not is_biased] * (len(profile.sizes) if isinstance(profile, SampleProfile) else 1)
        share = reach["share_like_labeled"]
        coverage = PoolCoverage(share, is_biased, max_widening, profile, fair)
    word_effects = old.get("word_effects")
    n_of_words = len(word_effects.weights) * target.width if word_effects else 0
    return Model(
        encoder=encoder,
        imputer=old.get("gap_filler"),
        student=student,
        word_effects=word_effects,
        target=target,
        support=reach.get("reach"),
        label_bias=reach.get("label_bias"),
        missing_cost=MissingCost(cost["weights"], cost["sums"], cost["errors"]) if cost else None,
        evaluation=_evaluation(old.get("held_out"), target),
        pool_coverage=coverage,
        typical_rows=old.get("typical_rows") or _guess_typical_rows(encoder, n_of_words),
        teacher_weights=teacher_weights,
        n_pool_rows=old.get("n_unlabeled_rows", 0),
    )


def _sample_profile(held_out: State, reach: State, target: Target) -> tuple[bool, SampleProfile]:
    """Return whether the fit found its labels biased, and a profile of their predictions alone."""
    labels, predictions = held_out.get("labels"), held_out["predictions"]
    rows = ~np.isnan(predictions.reshape(len(predictions), -1)[:, 0])
    is_biased = reach.get("leaves_a_gap", False)
    if not labels or not rows.any():
        return is_biased, _not_recorded("its held-out labels")
    weights, groups = labels["weights"][rows], labels["groups"][rows]
    # Weights or validation rows were taken for the user's own answer to a bias.
    is_answered = np.ptp(weights) or labels["n_train"] < len(rows)
    if labels["are_unlike_pool"] or (reach.get("label_bias") is not None and not is_answered):
        is_biased = True
    predicted, is_weighted = target.expected(predictions[rows]), bool(np.ptp(weights))
    profile = SampleProfile.fit([], predicted, weights, groups, may_ignore_weights=is_weighted)
    return is_biased, profile


def _evaluation(held_out: State | None, target: Target) -> Evaluation:
    if held_out is None:
        return _not_recorded("its held-out rows")
    predictions, labels = held_out["predictions"], held_out.get("labels")
    by_class = summaries = unknown = _not_recorded("its held-out labels")
    record, seen = LabeledRecord(predictions, predictions, unknown, unknown, unknown), None
    if labels and (traces := held_out.get("traces")):
        weights, hashes, n_train = labels["weights"], traces["keys"], labels["n_train"]
        record = replace(record, labels=labels["values"], weights=weights, groups=labels["groups"])
        digest = digest_of(hashes[:n_train][weights[:n_train] > 0])
        seen = SeenRows(traces["columns"], digest, hashes[weights > 0])
        summaries = _summaries(record, traces, target) if len(record.held_out) else []
        by_class = []
        if isinstance(target, Classes):
            rows = ~np.isnan(predictions[:, 0])
            by_class = Classes(record.labels[rows], target.names).conformal_scores_by_class(
                predictions[rows], record.weights[rows]
            )
            by_class = [replace(each, new_weight=1.0) for each in by_class]  # as it was then
    limits = held_out.get("limits", (-np.inf, np.inf))
    return Evaluation(
        scores=held_out["scores"],
        conformal=held_out["misses"],
        conformal_by_class=by_class,
        distribution=format3.residual_intervals(held_out.get("difficulty"), limits),
        fidelity=held_out.get("fidelity"),
        summaries=summaries,
        seen=seen,
        record=record,
    )


def _summaries(record: LabeledRecord, traces: State, target: Target) -> list[SampleSummary]:
    """Return the summaries of the held-out rows. Only the weighted one has any levels."""
    sample, old = record.sample(target), traces["by_level"]
    summary = SampleSummary.fit(sample, sample.slopes(steepest=_STEEPEST))
    counts, ones = old["counts"][:, None], np.ones_like(old["means"])
    worth = summary.residuals.n_effective / summary.residuals.n_rows
    n_groups = counts * summary.residuals.n_groups / summary.residuals.n_rows
    by_level = Tally(counts, n_groups, counts * worth, old["means"], old["deviations"], 0 * ones)
    kept = levels_to_keep(n_groups[:, 0].round(6), summary.n_labels)
    summaries = [replace(summary, levels=traces["levels"][kept], by_level=by_level.take(kept))]
    if np.ptp(sample.weights):
        summaries.append(SampleSummary.fit(replace(sample, weights=np.ones(len(sample)))))
    return [each.for_a_file(are_reproducible=False) for each in summaries]


class AveragedHeads(ModulePart, kind="averaged_heads"):
    """How Contrastive Mixup's classifier first joined its two models: by their probabilities."""

    predictor: Annotated[nn.Module, Key("predictor")]
    linear: Annotated[nn.Module, Key("linear")]
    temperature: Annotated[float, Key("temperature")]  # of the predictor
    share: Annotated[float, Key("share")]

    def forward(self, features: Tensor) -> Tensor:
        own = (self.predictor(features).double() / constant(self.temperature)).softmax(1)
        linear = self.linear(features).exp()
        return (linear + constant(self.share) * (own - linear)).log()


def _mixup_blend(old: State, encoder: FittedEncoder) -> TeacherBlend:
    net, linear, blend = old["predictor"], old["linear"], old.get("blend")
    heads: list[nn.Module] = [nn.Sequential(net["module"], net["heads"]["classes"])]
    if linear is not None:
        floor = 0.0 if blend is None else _LINEAR_FLOOR
        heads.append(LogisticHead(linear["weights"], linear["intercepts"], floor))
    if blend is not None:
        return TeacherBlend(encoder, heads, blend["factors"], blend["offset"])
    if linear is None:
        return TeacherBlend(encoder, heads, np.array([1 / old["temperature"]]), np.zeros(1))
    settings = {"temperature": old["temperature"], "share": old["predictor_share"]}
    averaged = AveragedHeads.from_state({"predictor": heads[0], "linear": heads[1]} | settings)
    return TeacherBlend(encoder, [averaged], np.ones(1), np.zeros(1))


def _guess_typical_rows(encoder: FittedEncoder, n_of_words: int) -> TypicalRows:
    """Return independent columns, whose distributions follow from the means of the units."""
    inputs, layout = encoder.module.inputs, encoder.layout
    known = inputs.slots, inputs.mean, inputs.variances, inputs.starts, inputs.widths
    slots, means, variances, starts, widths = (each.numpy() for each in known)
    shares, n_inputs = (np.arange(N_SLICES) + 0.5) / N_SLICES, len(layout.names) + n_of_words
    slices = np.zeros((N_SLICES, n_inputs), np.float32)
    for slot, levels in enumerate(layout.levels):
        units = np.flatnonzero(slots == slot)  # a number's own unit comes before its bins
        if levels:
            slices[:, slot] = means[units].cumsum()[:-1].searchsorted(shares)
        elif len(bins := units[1:]):
            # A bin's mean is the share of the column that lies beyond it.
            edges = np.r_[starts[bins], starts[bins[-1]] + widths[bins[-1]]]
            slices[:, slot] = edges[(1 - means[bins]).searchsorted(shares)]
        else:
            slices[:, slot] = means[units[0]] + variances[units[0]] ** 0.5 * norm.ppf(shares)
    return TypicalRows(slices, level_mask(layout, n_inputs), np.zeros((0, n_inputs), np.float32))
