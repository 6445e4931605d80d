"""Audits predictions for names and numbers that their records lack, with none of the code that enforces grounding.

Names are spaCy's entities other than dates and amounts, and numbers are runs of digits.
Usage: python benchmarks/grounding.py RECORDS PREDICTIONS...
"""

import json
import re
import sys
from collections import Counter
from pathlib import Path

import spacy

import capjax

_AMOUNTS = {"DATE", "TIME", "PERCENT", "MONEY", "QUANTITY", "ORDINAL", "CARDINAL"}
_NUMBER = re.compile(r"\d+(?:\.\d+)?")


def letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", re.sub(r"^the\b|['’]s$", "", text.casefold()))


def main(path: str, *predictions: str) -> None:
    nlp = spacy.load("en_core_web_sm")
    sources = {r.id: " ".join((r.title, r.label, *r.mentions, *r.paragraphs, r.ocr_text)) for r in capjax.read(path)}
    for file in predictions:
        rows = [json.loads(line) for line in Path(file).read_text(encoding="utf-8").splitlines()]
        counts, faults = Counter(row.get("grounding", "off") for row in rows), []
        for row, doc in zip(rows, nlp.pipe(row["caption"] for row in rows), strict=True):
            source = sources[row["id"]]
            names, numbers = [e.text for e in doc.ents if e.label_ not in _AMOUNTS], _NUMBER.findall(doc.text)
            lacking = [name for name in names if letters(name) not in letters(source)]
            lacking += [number for number in numbers if number not in _NUMBER.findall(source)]
            counts.update(names_and_numbers=len(names) + len(numbers), captions_with_a_fault=bool(lacking))
            faults += lacking
        print(json.dumps({"file": file, "captions": len(rows), **counts, "faults": faults}, ensure_ascii=False))


if __name__ == "__main__":
    main(*sys.argv[1:])
