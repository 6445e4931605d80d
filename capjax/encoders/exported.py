"""The layout of an export, which context selection reads as well as captioning."""

from pathlib import Path
from typing import Any, NamedTuple

from capjax.encoders.hub import read_safetensors
from capjax.errors import CapjaxError
from capjax.files import read_manifest
from capjax.layers.blueprint import Weights

FORMAT = 1
MANIFEST, WEIGHTS, ASSETS, CONTEXT = "config.json", "model.safetensors", "assets", "context"


class Exported(NamedTuple):
    model: dict[str, Any]
    """The settings under `model`."""
    assets: str
    weights: Weights


def is_export(folder: Path) -> bool:
    return (folder / MANIFEST).is_file() and b'"capjax"' in (folder / MANIFEST).read_bytes()


def read(source: str, name: str) -> Exported | None:
    """None if the source is not an export. If it is, its model must have this name."""
    folder = Path(source).expanduser()
    if not is_export(folder):
        return None
    model = read_manifest(folder / MANIFEST, FORMAT).get("config", {}).get("model", {})
    if model.get("name") != name:
        raise CapjaxError(f"{source}: holds a {model.get('name')} model; name the export of a {name} run.")
    return Exported(model, str(folder / ASSETS), read_safetensors(folder / WEIGHTS))
