"""Cutting text into words, and distinguishing text from identifiers."""

import re
import unicodedata
from collections import Counter
from itertools import pairwise

from ...support.slicing import evenly_spaced

# Only this many characters of a cell are read, to bound the time that it takes.
MAX_CHARACTERS = 10_000

# Thai, Lao, Burmese, Khmer, Japanese and Chinese leave no spaces, so each character is a word.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
# Accents and vowel signs, which `re` does not count as letters, and the scripts of India without
# their full stops.
_MARKS = "\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_EMOJI = "\u2600-\u27bf\U0001f300-\U0001faff"
_WORD = re.compile(f"[{_UNSPACED}!?{_EMOJI}]|(?:[^\\W_{_UNSPACED}]+|[{_MARKS}]+)+")
_UNSPACED_RUN = re.compile(f"[{_UNSPACED}]{{2,}}")
_ONE_EMOJI = re.compile(f"[{_EMOJI}]")
_DIGIT = re.compile(r"\d")

# A sample of this many cells decides whether a column is text.
_MOST_JUDGED = 500
# Cells are judged whole, since a banner may fill their start. So long cells make the sample
# smaller.
_MOST_JUDGED_CHARACTERS = 300_000
# Cells without spaces must share this many pieces to be text. Random identifiers share fewer.
_FEWEST_PIECES = 30
# What this share of the cells have in common is a template, and says nothing.
_NEARLY_ALL = 0.9


def words_of(text: str) -> list[str]:
    """Return the words of a text, in lower case."""
    return _WORD.findall(unicodedata.normalize("NFKC", text[:MAX_CHARACTERS]).casefold())


def _pieces_of(text: str, shortest: int) -> set[str]:
    """Return a text's runs of four letters, of two unspaced characters, and of one or two emoji."""
    pieces = {run[n : n + 2] for run in _UNSPACED_RUN.findall(text) for n in range(len(run) - 1)}
    emoji = _ONE_EMOJI.findall(text)
    pieces.update(emoji, map("".join, pairwise(emoji)))
    for word in set(words_of(text)):
        if len(word) >= shortest and not _DIGIT.search(word):
            pieces.update(f" {word} "[n : n + 4] for n in range(len(word) - 1))
    return pieces


def _sample(texts: list[str]) -> list[str]:
    """Return an even sample of the texts, small enough to judge quickly."""
    sample = [text[:MAX_CHARACTERS].strip() for text in evenly_spaced(texts, _MOST_JUDGED)]
    return sample[:: 1 + sum(map(len, sample)) // _MOST_JUDGED_CHARACTERS]


def have_words_in_common(texts: list[str]) -> bool:
    """Return whether distinct texts share words, apart from a template such as a URL's host."""
    sample = _sample(texts)
    has_spaces = sum(" " in text for text in sample) > len(sample) / 4
    cells = [_pieces_of(text, shortest=2 if has_spaces else 3) for text in sample]
    counts = Counter(piece for pieces in cells for piece in pieces)
    varying = {piece: count for piece, count in counts.items() if count < _NEARLY_ALL * len(cells)}
    shared = {piece for piece, count in varying.items() if count > 1}
    return (
        len(shared) >= (2 if has_spaces else _FEWEST_PIECES)
        and sum(varying[piece] for piece in shared) > 0.2 * sum(varying.values())
        and sum(not shared.isdisjoint(pieces) for pieces in cells) > 0.3 * len(cells)
    )


def are_sentences(texts: list[str]) -> bool:
    """Return whether most texts have several words of their own, even if they share none."""
    sample = [words_of(text) for text in _sample(texts)]
    plain = [{word for word in words if not _DIGIT.search(word)} for words in sample]
    counts = Counter(word for words in plain for word in words)
    in_all = {word for word, count in counts.items() if count >= _NEARLY_ALL * len(plain)}
    return sum(len(words - in_all) >= 4 for words in plain) > len(sample) / 2
