"""Which columns are text."""

import uuid

import numpy as np
import pandas as pd
import pytest

from tabular_pretrain import MCLTransformer
from tabular_pretrain.tables.parsing import ParsedTables
from tabular_pretrain.tables.text.words import words_of


def drawn(*choices, joint=" "):
    return lambda rng: joint.join(each[rng.integers(len(each))] for each in choices)


RANKS, GRADES = (
    ["Police", "Fire", "Library", "Transit", "Health", "Permit"],
    ["I", "II", "III", "IV"],
)
GENRES = ["Dramas", "Comedies", "Thrillers", "Anime", "Classics", "Horror", "Sports", "Musicals"]
TEXTS = {
    "titles": drawn(RANKS, ["Officer", "Clerk", "Manager", "Aide", "Analyst", "Chief"], GRADES),
    "lists": drawn(*[GENRES] * 3, joint=", "),
    "tight lists": drawn(*[GENRES] * 3, joint="|"),
    "russian": drawn(*[["очень", "хороший", "плохой", "товар", "доставка", "быстро"]] * 4),
    "hindi": drawn(*[["बहुत", "अच्छा", "खराब", "उत्पाद", "कीमत", "सेवा"]] * 4),
    "chinese": drawn(*[["质量", "很好", "太差", "物流", "价格", "服务", "满意"]] * 4, joint=""),
    "thai": drawn(*[["สินค้า", "ดีมาก", "ส่งช้า", "ราคา", "บริการ"]] * 4, joint=""),
    "emoji": drawn(*[list("😀😡👍👎🎉💔🔥😭")] * 4, joint=""),
    "spaced emoji": drawn(*[list("😀😡👍👎🎉💔🔥😭")] * 4),
    "telling urls": drawn(["https://example.com"], GENRES, RANKS, GENRES, joint="/"),
    "numbered notes": lambda rng: (
        f"ticket {rng.integers(10**6)}: {rng.choice(['refund', 'praise'])}"
    ),
}
LETTERS = list("ABCDEFGHIJKLMNOPQRSTUVWXYZ")
IDENTIFIERS = {
    "uuid": lambda rng: str(uuid.UUID(bytes=rng.bytes(16))),
    "hash": lambda rng: rng.bytes(20).hex(),
    "letters": drawn(*[LETTERS] * 12, joint=""),
    "customer": lambda rng: f"{rng.integers(9999)}-{''.join(rng.choice(LETTERS, 5))}",
    "plate": lambda rng: f"{''.join(rng.choice(LETTERS, 2))}-{rng.integers(10**6)}",
    "order": lambda rng: f"Order number {rng.integers(10**9)}",
    "url": lambda rng: (
        f"https://shop.example.{rng.choice(['com', 'org'])}/item/{rng.bytes(6).hex()}"
    ),
}


def reading(values, pool=(), **settings):
    X, pool = (pd.DataFrame({"c": each}) for each in (values, pd.Series(pool, dtype=object)))
    parsed = ParsedTables.of(X, pool, **{"categories": None} | settings)
    return [type(each).__name__ for each in parsed.readings["c"]]


@pytest.mark.parametrize("n_rows", [60, 3000])
@pytest.mark.parametrize("name", [*TEXTS, *IDENTIFIERS])
def test_text_is_told_from_identifiers(name, n_rows):
    rng = np.random.default_rng(0)
    values = [(TEXTS | IDENTIFIERS)[name](rng) for _ in range(n_rows)]
    assert reading([*values, None, ""])[0] == ("Text" if name in TEXTS else "Identifier")


def test_a_few_levels_stay_a_category_and_a_few_sentences_are_text(tickets):
    sentences = tickets(8)[0]["body"].tolist()
    assert reading(sentences * 9) == ["Category"]
    assert reading(sentences) == ["Text"]


def test_text_that_only_x_has_is_found(tickets):
    assert reading(tickets(60)[0]["body"], [f"id{n}" for n in range(9000)]) == ["Text"]


def test_text_features_names_them_all(tickets, quick):
    X = tickets(300)[0].assign(code=[f"k{n % 3}" for n in range(300)])
    X["title"] = X["body"].str[:12].mask(X.index < 5, "no title")

    def report(**settings):
        return MCLTransformer(**quick, **settings).fit(X).column_report_["read_as"].tolist()

    both = "text and category with counts"
    assert report() == ["text", "number", "category", both]
    assert report(text_features=[]) == ["left out", "number", "category", "category with counts"]
    assert report(text_features=[2])[::2] == ["left out", "text and category"]
    assert report(categorical_features=["title"])[3] == "category with counts"
    assert report(categorical_features=["title"], text_features=["title"])[3] == both
    with pytest.raises(ValueError, match="text_features holds 'bdy', which is not a column"):
        report(text_features=["bdy"])
    with pytest.raises(ValueError, match="'text_features' parameter"):
        report(text_features="body")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Don't_STOP, 4K!", ["don", "t", "stop", "4k", "!"]),
        ("Cafe\u0301 \uff21b", ["café", "ab"]),
        ("बहुत अच्छा।", ["बहुत", "अच्छा"]),
        ("iPhone很好👍", ["iphone", "很", "好", "👍"]),
    ],
)
def test_words(text, words):
    assert words_of(text) == words
