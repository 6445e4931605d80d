"""Published models: their files, and their weights as NumPy arrays, from a hub name, a folder or a file."""

import json
import pickle
import re
from pathlib import Path
from typing import Any

import numpy as np
import safetensors

from capjax import console
from capjax.errors import CapjaxError, missing_extra

_PICKLES = (".bin", ".pt", ".pth", ".tar")
_HUB_NAME = re.compile(r"\w[\w.-]*/[\w.-]+")


def fetch(source: str, *names: str) -> Path:
    """The first of these files that a folder or a hub model has. What is downloaded already needs no network."""
    folder = Path(source).expanduser()
    if folder.is_dir():
        if found := next((folder / name for name in names if (folder / name).is_file()), None):
            return found
        raise CapjaxError(f"{source}: holds no {names[0]}; name a folder with all of the model's files.")
    if not _HUB_NAME.fullmatch(source) or folder.suffix in (".safetensors", *_PICKLES):
        raise CapjaxError(f"{source}: there is no such file or folder of weights; check the path.")

    import huggingface_hub

    for name in names:
        if isinstance(cached := huggingface_hub.try_to_load_from_cache(source, name), str):
            return Path(cached)
    console.note(f"downloading {names[0]} of {source} from huggingface.co")
    for name in names:
        try:
            return Path(huggingface_hub.hf_hub_download(source, name))
        except huggingface_hub.errors.RemoteEntryNotFoundError:
            continue
        except (OSError, ValueError):
            break
    raise CapjaxError(
        f"{source}: {names[0]} could not be downloaded; check the name and the network, "
        "or fetch the model from huggingface.co and name its folder."
    )


def read_json(source: str, *names: str) -> dict[str, Any]:
    path = fetch(source, *names)
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError):
        raise CapjaxError(f"{path}: is not a JSON object; fetch or copy it again.") from None


def read_preprocessing(source: str) -> dict[str, Any]:
    """An image processor's settings, which Transformers 5 may save inside the whole processor's."""
    settings = read_json(source, "preprocessor_config.json", "processor_config.json")
    return settings.get("image_processor", settings)


def read_weights(source: str) -> dict[str, np.ndarray]:
    """The arrays under the names that their publisher gave them."""
    path = Path(source).expanduser()
    if not path.is_file():
        path = fetch(source, "model.safetensors", "pytorch_model.bin")
    return _read_pickle(path) if path.suffix in _PICKLES else read_safetensors(path)


def read_safetensors(path: Path) -> dict[str, np.ndarray]:
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            return {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, OSError) as error:
        raise CapjaxError(f"{path}: cannot be read as safetensors ({error}); fetch or copy it again.") from None


def _read_pickle(path: Path) -> dict[str, np.ndarray]:
    try:
        import torch
    except ImportError:
        raise missing_extra(f"{path}: reading a PyTorch file", "torch") from None
    if torch.__version__ < "2.6":  # Before it, weights-only loading could still be made to run code.
        raise missing_extra(f"{path}: reading a PyTorch file safely", "torch")
    try:
        saved = torch.load(path, map_location="cpu", weights_only=True)
        tensors = saved.get("state_dict", saved)
        # DataParallel, which Places365 was saved from, puts "module." before each name.
        return {name.removeprefix("module."): value.detach().float().numpy() for name, value in tensors.items()}
    except (pickle.UnpicklingError, RuntimeError, EOFError, AttributeError, LookupError, OSError):
        raise CapjaxError(
            f"{path}: is damaged or holds more than plain weights; save its state_dict as safetensors."
        ) from None
