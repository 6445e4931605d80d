"""Checks what capjax extracts from real documents against their answers, and times the PDFs.

Usage: python benchmarks/documents.py FOLDER, which holds pdf/truth.json, truth.json and html/bodies.json.
"""

import json
import re
import sys
import time
import unicodedata
from collections import Counter
from pathlib import Path
from typing import Any

import pypdfium2

import capjax


def letters(text: str) -> str:
    return re.sub(r"[^a-z0-9]", "", unicodedata.normalize("NFKD", text).lower())


def number(label: str) -> str:
    return label.split()[-1]


def overlap(a: Any, b: Any) -> float:
    shared = max(min(a[2], b[2]) - max(a[0], b[0]), 0) * max(min(a[3], b[3]) - max(a[1], b[1]), 0)
    return shared / (sum((box[2] - box[0]) * (box[3] - box[1]) for box in (a, b)) - shared)


def pdfs(folder: Path) -> dict[str, float]:
    counts: Counter[str] = Counter()
    seconds = 0.0
    for name, truth in json.loads((folder / "truth.json").read_text())["documents"].items():
        began = time.perf_counter()
        records = capjax.read(folder / name, ocr=False)
        seconds += time.perf_counter() - began
        counts.update(pages=len(pypdfium2.PdfDocument(folder / name)), found=len(records), true=len(truth["figures"]))
        found = {(number(record.label), record.page): record for record in records}
        for figure in truth["figures"]:
            record = found.pop((number(figure["label"]), figure["page"]), None)
            boxed = bool(record and record.box and overlap(record.box, figure["box"]) >= 0.8)
            expected = figure.get("caption_in_box", figure["caption"])
            worded = bool(record and letters(str(record.caption)) == letters(expected))
            counts.update(boxed=boxed, worded=worded)
            if not boxed:
                print(name, figure["label"], "box", record and record.box, figure["box"], file=sys.stderr)
            if not worded:
                print(
                    name, figure["label"], repr(record and record.caption), repr(expected), sep="\n  ", file=sys.stderr
                )
        for label, page in found:
            print(name, "has no figure", label, "on page", page, file=sys.stderr)
    f1 = 2 * counts["boxed"] / (counts["found"] + counts["true"])
    return {
        **counts,
        "f1": f1,
        "captions": counts["worded"] / counts["true"],
        "seconds_a_page": seconds / counts["pages"],
    }


def source(path: Path, truth: dict[str, Any]) -> dict[str, int]:
    """A mention is right if nine tenths of its words are."""
    records = capjax.read(path, ocr=False)
    result = {"figures": len(records), "true": truth.get("figure_environments") or len(truth["figures"])}
    pairs = [(m, r) for figure, r in zip(truth.get("figures", ()), records, strict=False) for m in figure["mentions"]]
    right = sum(any(token_f1(ours, mention) >= 0.9 for ours in record.mentions) for mention, record in pairs)
    return result | {"mentions": sum(len(r.mentions) for r in records), "right": right, "true_mentions": len(pairs)}


def token_f1(ours: str, theirs: str) -> float:
    first, second = (Counter(re.findall(r"\w+", text)) for text in (ours, theirs))
    return 2 * (first & second).total() / max(first.total() + second.total(), 1)


def main(folder: Path, kinds: list[str]) -> None:
    if "pdf" in kinds:
        print("pdf", json.dumps(pdfs(folder / "pdf")))
    for name, truth in json.loads((folder / "truth.json").read_text()).items():
        if name.partition("/")[0] in kinds:
            print(name, json.dumps(source(folder / name, truth)))
    for name, truth in json.loads((folder / "html" / "bodies.json").read_text()).items() if "html" in kinds else ():
        records = capjax.read(folder / "html" / name)
        f1 = token_f1(" ".join(records[0].paragraphs), truth["articleBody"]) if records else None
        print(name, json.dumps({"pictures": len(records), "body_f1": f1}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or ["pdf", "jats", "latex", "html"])
