import shutil

import pytest

import capjax
from capjax.evaluation import java, ptb
from capjax.evaluation.scores import _PUNCTUATION
from tests.helpers import read_jsonl, real_data
from tests.test_scores import PREDICTIONS, REFERENCES, TOKENS, official_cases

pytestmark = [pytest.mark.parity, pytest.mark.skipif(not shutil.which("java"), reason="Java is not installed")]


def test_the_worked_examples_are_javas():
    assert [" ".join(tokens) for tokens in java.tokenize(list(TOKENS))] == list(TOKENS.values())


def test_our_tokenizer_agrees_on_real_captions():
    files = [
        path for name in ("figures", "figures-text", "photos", "news-text") for path in real_data(name).glob("*.jsonl")
    ]
    captions = [row["caption"] for path in files for row in read_jsonl(path)]
    agree = [
        [t for t in theirs if t not in _PUNCTUATION] == [t for t in ptb.tokenize(caption) if t not in _PUNCTUATION]
        for caption, theirs in zip(captions, java.tokenize(captions), strict=True)
    ]
    assert sum(agree) / len(agree) >= 0.999


def test_scores_with_java_are_the_official_ones():
    for predictions, references, expected in official_cases():
        del expected["meteor"]
        assert capjax.score(predictions, references, tokenizer="java").scores == pytest.approx(expected, abs=0.05)


def test_a_carriage_return_shifts_nothing():
    broken = PREDICTIONS | {"a": "a red\rline\u2028rises"}
    assert capjax.score(broken, REFERENCES, tokenizer="java").scores == capjax.score(PREDICTIONS, REFERENCES).scores
