import re

import pytest


@pytest.mark.parametrize(
    ("name", "stages"),
    [
        ("MCLTransformer", ["pretraining"]),
        ("ContrastiveMixupTransformer", ["pretraining", "training on labels"]),
    ],
)
def test_the_bars_name_the_stages_of_a_fit(name, stages, subject_named, X, y, pool, capsys):
    subject_named(name).make(verbose=1).fit(X, y, X_unlabeled=pool)
    shown = re.findall(r"\r([\w -]+): +\d+%", capsys.readouterr().err)
    assert list(dict.fromkeys(shown)) == stages
