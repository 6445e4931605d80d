import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
TINY = ROOT / "tests" / "tiny.yaml"
CAPJAX = [sys.executable, "-m", "capjax"]


def real_data(name):
    """A path among the real data sets, which are not part of the repository."""
    path = Path(os.environ.get("CAPJAX_TEST_DATA", ROOT.parent / "shared" / "data")) / name
    if not path.exists():
        pytest.skip(f"real data is absent: set CAPJAX_TEST_DATA to a folder that holds {name}")
    return path


def write_jsonl(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def read_jsonl(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def cli(*arguments, fails=False, **environment):
    result = subprocess.run(
        [*CAPJAX, *map(str, arguments)], capture_output=True, text=True, env=os.environ | environment, timeout=900
    )
    assert bool(result.returncode) == fails, result.stderr
    assert "Traceback" not in result.stderr, result.stderr
    return result


def logged(workdir, split, name):
    return {row["step"]: row[name] for row in read_jsonl(workdir / "metrics.jsonl") if row["split"] == split}


def random_resnet(path, depth=10, width=4, seed=0):
    """Saves a small random ResNet under torchvision's names, as a user's file would have them."""
    import numpy as np
    import safetensors.numpy

    from capjax.encoders.resnet import BLOCKS

    random, weights = np.random.default_rng(seed), {}

    def unit(conv, norm, inputs, outputs, size):
        weights[f"{conv}.weight"] = random.normal(0, (inputs * size**2) ** -0.5, (outputs, inputs, size, size))
        for leaf in ("weight", "bias", "running_mean", "running_var"):
            weights[f"{norm}.{leaf}"] = random.uniform(0.5, 1, outputs)

    unit("conv1", "bn1", 3, width, 7)
    inputs = width
    for stage, count in enumerate(BLOCKS[depth]):
        for block in range(count):
            name, outputs = f"layer{stage + 1}.{block}", width << stage
            unit(f"{name}.conv1", f"{name}.bn1", inputs, outputs, 3)
            unit(f"{name}.conv2", f"{name}.bn2", outputs, outputs, 3)
            if inputs != outputs:
                unit(f"{name}.downsample.0", f"{name}.downsample.1", inputs, outputs, 1)
            inputs = outputs
    safetensors.numpy.save_file({name: array.astype(np.float32) for name, array in weights.items()}, path)
    return {"weights": str(path), "depth": depth, "width": width, "size": 64}


def assert_same_checkpoint(first, second, step):
    """Compares the bits of the weights and the optimizer's state, as plain Orbax reads them."""
    import jax
    from orbax.checkpoint import v1 as orbax

    saved = [orbax.load_checkpointables(run / "checkpoints" / str(step)) for run in (first, second)]
    assert saved[0].keys() == {"weights", "optimizer"}
    ours, theirs = (jax.tree.map(lambda x: jax.device_get(x).tobytes(), each) for each in saved)
    assert ours == theirs
