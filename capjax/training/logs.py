"""A run's numbers, written to a JSONL file, to TensorBoard and to standard error."""

import json
from collections.abc import Mapping
from pathlib import Path

from tensorboardX import SummaryWriter

from capjax import console
from capjax.files import atomic


class Log:
    def __init__(self, folder: Path, resumed_at: int) -> None:
        """Forgets the steps past `resumed_at`, which are about to be taken again."""
        self._path = folder / "metrics.jsonl"
        lines = self._path.read_text().splitlines(keepends=True) if self._path.exists() else []
        kept = [line for line in lines if line.endswith("\n") and json.loads(line)["step"] <= resumed_at]
        with atomic(self._path) as draft:
            draft.write_text("".join(kept))
        self._board = SummaryWriter(str((folder / "tensorboard").absolute()), purge_step=resumed_at + 1)

    def write(self, step: int, split: str, values: Mapping[str, float]) -> None:
        with self._path.open("a") as file:
            file.write(json.dumps({"step": step, "split": split, **values}) + "\n")
        for name, value in values.items():
            self._board.add_scalar(f"{split}/{name}", value, step)
        console.note(f"step {step}  {split}  " + "  ".join(f"{name} {x:.4g}" for name, x in values.items()))

    def close(self) -> None:
        self._board.close()
