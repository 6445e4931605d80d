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
    from capjax.evaluation.scores import Scores, score
    from capjax.evaluator import evaluate
    from capjax.exports import export
    from capjax.readers.records import read
    from capjax.records import Caption, Record
    from capjax.training.run import train

__version__ = "0.1.0"
__all__ = [
    "CapjaxError",
    "Caption",
    "Captioner",
    "Record",
    "Scores",
    "evaluate",
    "export",
    "load",
    "prepare",
    "read",
    "score",
    "train",
]

_HOMES = {
    "CapjaxError": "errors",
    "Caption": "records",
    "Captioner": "captioner",
    "Record": "records",
    "Scores": "evaluation.scores",
    "evaluate": "evaluator",
    "export": "exports",
    "load": "captioner",
    "prepare": "data.prepared",
    "read": "readers.records",
    "score": "evaluation.scores",
    "train": "training.run",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'capjax' has no attribute {name!r}")
    return getattr(importlib.import_module(f"capjax.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
