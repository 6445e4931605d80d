"""Context-driven image captioning in JAX.

The names in `__all__` are the public API; the modules behind them are private. Each is imported on
first use, so that reading and scoring do not wait for JAX.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from capjax.captioner import Captioner, load
    from capjax.data.prepared import prepare
    from capjax.errors import CapjaxError
    from capjax.evaluation.human.answers import read_sheets
    from capjax.evaluation.human.design import make_sheets
    from capjax.evaluation.results import Comparison, Scores
    from capjax.evaluator import evaluate
    from capjax.exports import export
    from capjax.extractor import extract
    from capjax.readers.records import read
    from capjax.records import Caption, Record
    from capjax.scoring import compare, score
    from capjax.selecting import select
    from capjax.training.run import train

__version__ = "0.1.0"
__all__ = [
    "CapjaxError",
    "Caption",
    "Captioner",
    "Comparison",
    "Record",
    "Scores",
    "compare",
    "evaluate",
    "export",
    "extract",
    "load",
    "make_sheets",
    "prepare",
    "read",
    "read_sheets",
    "score",
    "select",
    "train",
]

_HOMES = {
    "CapjaxError": "errors",
    "Caption": "records",
    "Captioner": "captioner",
    "Comparison": "evaluation.results",
    "Record": "records",
    "Scores": "evaluation.results",
    "compare": "scoring",
    "evaluate": "evaluator",
    "export": "exports",
    "extract": "extractor",
    "load": "captioner",
    "make_sheets": "evaluation.human.design",
    "prepare": "data.prepared",
    "read": "readers.records",
    "read_sheets": "evaluation.human.answers",
    "score": "scoring",
    "select": "selecting",
    "train": "training.run",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'capjax' has no attribute {name!r}")
    return getattr(importlib.import_module(f"capjax.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
