import os
import subprocess

import pytest

from tests.helpers import ROOT


@pytest.mark.parametrize(("ending", "runs", "status"), [("kill -9 $$", 3, 137), ("exit 1", 1, 1), ("exit 0", 1, 0)])
def test_only_a_killed_run_is_resumed_and_arguments_arrive_intact(tmp_path, ending, runs, status):
    fake = tmp_path / "capjax"
    fake.write_text(f'#!/bin/sh\nprintf "<%s>" "$@"\n{ending}\n')
    fake.chmod(0o755)
    environment = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}", "RESTARTS": "2"}
    command = [ROOT / "launch" / "detached.sh", "--supervise", "it's a", "$x"]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (result.stdout.count("<train><it's a><$x>"), result.returncode) == (runs, status)
