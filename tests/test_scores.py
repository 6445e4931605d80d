import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import capjax
from capjax import CapjaxError
from capjax.evaluation import ptb
from tests.helpers import read_jsonl, real_data, write_jsonl

# As Stanford's tokenizer gives them; the parity tests check that.
TOKENS = {
    "He can't, and cannot, read James’s o'clock news": "he ca n't , and can not , read james 's o'clock news",
    "The U.S.-based Acme Inc. paid $1,000.50 (3%)": "the u.s.-based acme inc. paid $ 1,000.50 -lrb- 3 % -rrb-",
    "Fig. 3: β-VAE vs. ResNet-50, λ=0.1 [a]": "fig. 3 : β-vae vs. resnet-50 , λ = 0.1 -lsb- a -rsb-",
    "“Plan B. The end” — in the '90s…": "`` plan b . the end '' -- in the '90s ...",
    "v1.2 1.5x 0.5-0.7 and/or R&D a@b.com 3 1/2 😀": "v1 .2 1.5 x 0.5-0 .7 and/or r&d a@b.com 3\xa01/2",
}
REFERENCES = {"a": "A red line rises over time.", "b": ["Blue bars fall.", "The blue bars fall fast."], "c": "No dots."}
PREDICTIONS = {"a": "a red line rises", "b": "The blue bars rise.", "c": ""}


@pytest.mark.parametrize("text", TOKENS)
def test_tokens(text):
    assert " ".join(ptb.tokenize(text)) == TOKENS[text]


@given(st.text("abnAT019 .,'’-/@:()\r\n\u2028"))
def test_tokens_keep_every_letter_and_digit(text):
    tokens = "".join(ptb.tokenize(text)).replace("-lrb-", "").replace("-rrb-", "")
    assert [c for c in tokens if c.isalnum()] == [c for c in text.lower() if c.isalnum()]


def official_cases():
    folder = real_data("scores")
    expected, rows = json.loads((folder / "expected.json").read_text()), read_jsonl(folder / "nytimes800k.jsonl")
    figures = "figures-test-predictions.jsonl"
    yield folder / figures, real_data("figures/test.jsonl"), expected[figures]["coco"]
    sides = ({row["id"]: row[side] for row in rows} for side in ("prediction", "reference"))
    yield *sides, expected["nytimes800k.jsonl"]["coco"]


def test_scores_are_the_official_tools_without_java(monkeypatch):
    monkeypatch.setenv("PATH", "")
    for predictions, references, expected in official_cases():
        del expected["meteor"]
        assert capjax.score(predictions, references).scores == pytest.approx(expected, abs=0.05)
    with pytest.raises(CapjaxError, match="needs Java"):
        capjax.score(PREDICTIONS, REFERENCES, tokenizer="java")


def test_scores_by_hand():
    scores = capjax.score({"a": "A red line."}, {"a": "A long, red line!"}).scores
    brevity, recall = 2.718281828 ** (1 - 4 / 3), 3 / 4
    assert scores["bleu_2"] == pytest.approx(100 * brevity * (1 / 2) ** 0.5)
    assert scores["rouge_l"] == pytest.approx(100 * 2.44 * recall / (recall + 1.44))


@pytest.mark.parametrize("separator", ["\r", "\r\n", "\n", "\x0b", "\x0c", "\x85", "\u2028"])
def test_a_line_break_shifts_nothing(separator):
    broken = PREDICTIONS | {"a": f"a red{separator}line rises"}
    assert capjax.score(broken, REFERENCES) == capjax.score(PREDICTIONS, REFERENCES)


def test_the_join_is_on_id_not_on_order():
    assert capjax.score(dict(reversed(PREDICTIONS.items())), REFERENCES) == capjax.score(PREDICTIONS, REFERENCES)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([("a", "x"), ("b", "x")], "the id c has no prediction"),
        ([("a", "x"), ("b", "x"), ("c", "x"), ("d", "x")], r"p\.jsonl:4: the id d has no reference"),
        ([("a", "x"), ("b", "x"), ("c", "x"), ("a", "x")], r"p\.jsonl:4: the id a is already used at .*:1"),
        ([("a", "x"), ("b", None), ("c", "x")], r'p\.jsonl:2: has no single "caption"'),
        ([("a", "x"), ("b", 3), ("c", "x")], r"p\.jsonl:2: caption: should be text"),
        ([], "is empty"),
    ],
)
def test_a_bad_join_is_an_error(tmp_path, rows, message):
    path = write_jsonl(tmp_path / "p.jsonl", [{"id": key, "caption": caption} for key, caption in rows])
    with pytest.raises(CapjaxError, match=message):
        capjax.score(path, REFERENCES)
