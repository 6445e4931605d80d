"""Pretrained weights as NumPy arrays: from a hub name, a folder or a file."""

import pickle
import re
from pathlib import Path

import numpy as np
import safetensors

from capjax import console
from capjax.errors import CapjaxError

_FILE = "model.safetensors"
_PICKLES = (".bin", ".pt", ".pth", ".tar")
_HUB_NAME = re.compile(r"\w[\w.-]*/[\w.-]+")


def read_weights(source: str) -> dict[str, np.ndarray]:
    """The arrays under the names that their publisher gave them."""
    path = Path(source).expanduser()
    if path.is_dir():
        found = [path / name for name in (_FILE, "pytorch_model.bin") if (path / name).is_file()]
        if not found:
            raise CapjaxError(f"{source}: holds no {_FILE}; name the weights file itself.")
        path = found[0]
    elif not path.is_file():
        if not _HUB_NAME.fullmatch(source) or path.suffix in (".safetensors", *_PICKLES):
            raise CapjaxError(f"{source}: there is no such file or folder of weights; check the path.")
        return read_safetensors(_download(source))
    return _read_pickle(path) if path.suffix in _PICKLES else read_safetensors(path)


def read_safetensors(path: Path) -> dict[str, np.ndarray]:
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            return {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, OSError) as error:
        raise CapjaxError(f"{path}: cannot be read as safetensors ({error}); fetch or copy it again.") from None


def _download(name: str) -> Path:
    import huggingface_hub

    if isinstance(cached := huggingface_hub.try_to_load_from_cache(name, _FILE), str):
        return Path(cached)
    console.note(f"downloading {name} from huggingface.co")
    try:
        return Path(huggingface_hub.hf_hub_download(name, _FILE))
    except (OSError, ValueError) as error:
        raise CapjaxError(
            f"{name}: could not be downloaded ({type(error).__name__}); check the name and the network, "
            f"or fetch its {_FILE} from huggingface.co and name that file instead."
        ) from None


def _read_pickle(path: Path) -> dict[str, np.ndarray]:
    try:
        import torch
    except ImportError:
        raise CapjaxError(f"{path}: is a PyTorch file; run `pip install 'torch>=2.6'` to read it.") from None
    try:
        saved = torch.load(path, map_location="cpu", weights_only=True)
        tensors = saved.get("state_dict", saved)
        # DataParallel, which Places365 was saved from, puts "module." before each name.
        return {name.removeprefix("module."): value.detach().float().numpy() for name, value in tensors.items()}
    except (pickle.UnpicklingError, RuntimeError, EOFError, AttributeError, LookupError, OSError):
        raise CapjaxError(
            f"{path}: is damaged or holds more than plain weights; save its state_dict as safetensors."
        ) from None
