"""BLEU, ROUGE-L and CIDEr, by pycocoevalcap's scorers."""

import importlib.metadata
import itertools
from collections.abc import Callable, Iterable, Sequence

from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge
from pydantic import BaseModel, ConfigDict

import capjax
from capjax.errors import CapjaxError, suggest
from capjax.evaluation import java, ptb
from capjax.evaluation.captions import Captions, join

_Corpus = dict[int, list[str]]


class Scores(BaseModel):
    """Scores times 100, as papers print them. Compare only those with equal signatures."""

    model_config = ConfigDict(frozen=True)

    count: int
    signature: str
    scores: dict[str, float]


def _bleu(references: _Corpus, predictions: _Corpus) -> dict[str, float]:
    values, _ = Bleu(4).compute_score(references, predictions, verbose=0)
    return {f"bleu_{n}": value for n, value in enumerate(values, start=1)}


def _rouge_l(references: _Corpus, predictions: _Corpus) -> dict[str, float]:
    return {"rouge_l": Rouge().compute_score(references, predictions)[0]}


def _cider(references: _Corpus, predictions: _Corpus) -> dict[str, float]:
    return {"cider": Cider().compute_score(references, predictions)[0]}


_METRICS = {"bleu": _bleu, "rouge_l": _rouge_l, "cider": _cider}
_TOKENIZERS: dict[str, Callable[[Sequence[str]], list[list[str]]]] = {
    "ptb": lambda texts: [ptb.tokenize(text) for text in texts],
    "java": java.tokenize,
}
# The official tool also lists four bracket tokens, but in upper case, which its lower-cased text never has.
_PUNCTUATION = frozenset(["''", "'", "``", "`", ".", "?", "!", ",", ":", "-", "--", "...", ";"])


def score(
    predictions: Captions,
    references: Captions,
    *,
    metrics: Iterable[str] | None = None,
    tokenizer: str = "ptb",
) -> Scores:
    """Scores predictions as the COCO caption tool does.

    Each side is a JSONL file, a mapping from id to caption, or Captions or Records. `metrics` are among
    "bleu", "rouge_l" and "cider"; the default is all three. `tokenizer` is our "ptb" or the official "java".
    """
    names = check_options(metrics, tokenizer)
    pairs = join(predictions, references)
    texts = [" ".join(text.split()) for prediction, captions in pairs for text in (prediction, *captions)]
    tokenized = (" ".join(t for t in tokens if t not in _PUNCTUATION) for tokens in _TOKENIZERS[tokenizer](texts))
    predicted, expected = {}, {}
    for index, (_, captions) in enumerate(pairs):
        predicted[index], expected[index] = (
            [next(tokenized)],
            list(itertools.islice(tokenized, len(captions))),
        )
    if not any(map(any, expected.values())):
        raise CapjaxError("the references hold only punctuation; give captions with words.")

    values = {key: 100 * float(x) for name in names for key, x in _METRICS[name](expected, predicted).items()}
    versions = f"pycocoevalcap:{importlib.metadata.version('pycocoevalcap')}|capjax:{capjax.__version__}"
    return Scores(count=len(pairs), signature=f"protocol:coco|tokenizer:{tokenizer}|{versions}", scores=values)


def check_options(metrics: Iterable[str] | None, tokenizer: str) -> list[str]:
    """Refuses unknown names, and returns the metrics to compute."""
    if tokenizer not in _TOKENIZERS:
        raise CapjaxError(f"{tokenizer}: there is no such tokenizer; {suggest(tokenizer, _TOKENIZERS)}")
    names = list(dict.fromkeys([metrics] if isinstance(metrics, str) else metrics or _METRICS))
    for name in names:
        if name not in _METRICS:
            raise CapjaxError(f"{name}: there is no such metric; {suggest(name, _METRICS)}")
    return names
