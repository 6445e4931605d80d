import json
import os
import subprocess

import pytest

from tests.helpers import CAPJAX, cli, logged

pytestmark = pytest.mark.soak


def peak_megabytes(*arguments):
    process = subprocess.Popen([*CAPJAX, *arguments])
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_maxrss / 1024


def test_preparing_ten_times_the_records_takes_the_same_memory(tmp_path):
    peaks = []
    for count in (20_000, 200_000):
        path = tmp_path / f"{count}.jsonl"
        with path.open("w") as file:
            file.writelines(json.dumps({"id": n, "paragraphs": [f"{n} word " * 700]}) + "\n" for n in range(count))
        peaks.append(peak_megabytes("prepare", "records", "--source", path, "--data-dir", tmp_path / "tfds"))
    print(f"peak memory in MB: {peaks}")
    assert path.stat().st_size > 2**30
    assert peaks[1] < 1.25 * peaks[0]


@pytest.mark.parametrize("config", ["news/multimodal", "news/text", "news/image", "news/multimodal-grid"])
def test_the_thesis_configs_train_and_caption(config, sample, tmp_path):
    short = ("--set", "train.steps=4", "--set", "train.batch_size=4")
    cli("train", config, "--data", sample, "--workdir", tmp_path, *short)
    assert list(logged(tmp_path, "validation", "loss")) == [4]
    assert json.loads(cli("evaluate", tmp_path, "--data", sample, "--json").stdout)["count"] == 11
