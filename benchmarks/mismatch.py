"""Scores a model on a split as it is, and with each picture given the text of another document.

A model that reads its context loses most of its score. Usage: python benchmarks/mismatch.py MODEL RECORDS
"""

import json
import random
import sys

import capjax

_TEXT = ("title", "paragraphs", "image_position", "label", "mentions", "ocr")


def mismatched(records: list[capjax.Record], seed: int = 0) -> list[capjax.Record]:
    """Each record keeps its picture and reference."""
    rng, swapped = random.Random(seed), []
    for record in records:
        donor = rng.choice([other for other in records if other.document_id != record.document_id])
        swapped.append(record.replace(**{field: getattr(donor, field) for field in _TEXT}))
    return swapped


def main(model: str, path: str) -> None:
    captioner, records = capjax.load(model), capjax.read(path)
    cases = {
        "own_context": records,
        "other_context": mismatched(records),
        "no_image": [record.replace(image=None) for record in records],
    }
    for name, inputs in cases.items():
        print(json.dumps({"case": name, **capjax.score(captioner.caption(inputs), records).scores}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
