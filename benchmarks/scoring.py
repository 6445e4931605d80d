"""Times BLEU, ROUGE-L and CIDEr on 23,000 captions: ours with 1,000 bootstrap samples, pycocoevalcap's bare.

Usage: python benchmarks/scoring.py RECORDS... It needs Java. Each timing is a fresh process, and they alternate.
"""

import json
import multiprocessing
import random
import statistics
import sys
import time
from collections.abc import Callable

from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge
from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

import capjax

COUNT, ROUNDS = 23_000, 3
Texts = dict[str, str]


def corpus(paths: list[str]) -> tuple[Texts, Texts]:
    """Real captions, each against a real sentence of its record. Past the last record, they come round again."""
    records = [record for path in paths for record in capjax.read(path)]
    random.Random(0).shuffle(records)
    leads = capjax.load("lead").caption(records)
    pairs = [(leads[n % len(records)].caption, records[n % len(records)].references[0]) for n in range(COUNT)]
    first, second = ({str(n): " ".join(pair[side].split()) for n, pair in enumerate(pairs)} for side in range(2))
    return first, second


def ours(predictions: Texts, references: Texts) -> dict[str, float]:
    score = capjax.score
    began = time.perf_counter()
    cider = score(predictions, references, samples=1000).scores["cider"]
    return {"capjax_seconds": time.perf_counter() - began, "capjax_cider": cider or 0}


def theirs(predictions: Texts, references: Texts) -> dict[str, float]:
    began = time.perf_counter()
    sides = [
        PTBTokenizer().tokenize({k: [{"caption": c}] for k, c in each.items()}) for each in (references, predictions)
    ]
    tokenized = time.perf_counter()
    Bleu(4).compute_score(*sides, verbose=0)
    Rouge().compute_score(*sides)
    cider = 100 * Cider().compute_score(*sides)[0]
    ended = time.perf_counter()
    return {"peer_seconds": ended - began, "peer_seconds_less_tokenizer": ended - tokenized, "peer_cider": cider}


def main(paths: list[str]) -> None:
    texts, results = corpus(paths), dict[str, list[float]]()
    contestants: list[Callable[[Texts, Texts], dict[str, float]]] = [ours, theirs] * ROUNDS
    for contestant in contestants:
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            for name, value in pool.apply(contestant, texts).items():
                results.setdefault(name, []).append(value)
    print(json.dumps({name: round(statistics.median(values), 2) for name, values in results.items()}))


if __name__ == "__main__":
    main(sys.argv[1:])
