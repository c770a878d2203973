"""The one function that learns from labels."""

from dataclasses import replace

from ..model.model import Model
from ..pretrain.pretraining import pretrain
from ..tables.table import Table
from .budget import make_budget
from .ensemble import fit_teachers
from .evaluation import evaluate, measure_missing_cost, summarize_rows
from .folds import make_folds
from .label_support import locate_labels
from .labels import Labels
from .settings import Settings
from .student import keep_blend, train_student
from .training_set import make_training_set, with_estimates


def learn(table: Table, labels: Labels, settings: Settings) -> Model:
    """Learn to predict the labels from the table's labelled rows and its pool.

    An encoder is pretrained without labels. Several ordinary models, the teachers, are then
    cross-validated on the labelled rows, and blended. A copy of the encoder, the student, is
    fine-tuned to give the blend's answers on the pool. The model keeps only the student, and what
    the held-out rows showed about its accuracy.
    """
    # The budget divides `max_time`, and says how many rows and steps each stage may take.
    budget = make_budget(table, settings)
    if len(table.pool) > budget.n_rows_to_read:
        table = replace(table.sampled(budget.n_rows_to_read), on_disk=None)

    # The folds come first, so that a bad `cv` fails before any time is spent.
    folds = make_folds(table, labels, settings.cv, settings.seed)
    encoder, encoded = pretrain(table, settings.pretraining, budget.for_pretraining().max_time)

    # The training set holds the labelled rows and a sample of the pool, with numbers imputed.
    data = make_training_set(encoder, encoded, folds, settings, budget)
    # Any training-only columns are estimated from the others, for one more teacher to read.
    data = with_estimates(data, table, settings, budget)
    ensemble = fit_teachers(replace(data, deadline=budget.for_teachers()), settings.teachers)
    if settings.student is None:
        trained = keep_blend(ensemble)
    else:
        trained = train_student(ensemble, settings.student, budget)

    # What remains measures where the model can be trusted, and how far.
    missing_cost = measure_missing_cost(trained, ensemble)
    located = locate_labels(ensemble, missing_cost)
    return Model(
        encoder=encoder,
        imputer=data.imputer,
        student=trained.student,
        word_effects=trained.word_effects,
        target=ensemble.target[:0],  # its classes or scale, and none of its labels
        support=located.support,
        label_bias=located.label_bias,
        missing_cost=missing_cost,
        evaluation=evaluate(trained, ensemble, labels, missing_cost),
        pool_coverage=located.pool_coverage,
        typical_rows=summarize_rows(ensemble),
        teacher_weights=ensemble.weights,
        n_pool_rows=len(data.pool),
        training_only_gain=ensemble.training_only_gain(),
    )
