"""Results, as the commands print them."""

import json
import shlex
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from capjax.console import printable

if TYPE_CHECKING:
    from capjax.evaluation.results import Scores
    from capjax.quickstart import Outcome
    from capjax.records import Caption


def scores(result: "Scores", as_json: bool = False) -> None:
    from capjax.evaluation import tables

    print(result.model_dump_json(indent=2) if as_json else tables.scores(result))


def systems(results: Mapping[str, "Scores"], as_json: bool) -> None:
    from capjax.evaluation import tables

    if as_json:
        print(json.dumps({name: each.model_dump() for name, each in results.items()}, indent=2))
    else:
        print("\n\n".join(f"{name}\n{tables.scores(each)}" for name, each in results.items()))


def captions(results: Iterable["Caption"], output: Path | None) -> None:
    """Text for a person at a terminal, and JSONL for a file or a pipe."""
    from capjax.files import atomic

    if output:
        with atomic(output) as draft, draft.open("w", encoding="utf-8") as file:
            file.writelines(caption.to_json() + "\n" for caption in results)
    elif sys.stdout.isatty():
        for caption in results:
            print(printable("\n  ".join([caption.id, caption.caption, *(f"or: {x}" for x in caption.alternatives)])))
    else:
        for caption in results:
            sys.stdout.buffer.write(f"{caption.to_json()}\n".encode())


def quickstart(outcome: "Outcome") -> None:
    print("\nHeld-out captions of the generated sample:")
    for record, caption in outcome.examples:
        print(f"\n  {record.image}\n    reference  {record.references[0]}\n    model      {caption.caption}")
    print()
    scores(outcome.scores)
    capjax = shlex.quote(sys.argv[0]) if sys.argv[0].endswith("capjax") else "capjax"
    print(
        "\nFor your own data, write one JSON object for each picture, a line each:\n"
        '  {"id": "1", "image": "1.jpg", "title": "...", "paragraphs": ["..."], "caption": "..."}\n'
        "Then, with figures/small in place of news/small for scientific figures:\n"
        f"  {capjax} train news/small --data records.jsonl --workdir runs/mine\n"
        f"  {capjax} evaluate runs/mine --data records.jsonl --output runs/mine/test\n"
        f"  {capjax} caption photo.jpg --context article.txt --model runs/mine"
    )
