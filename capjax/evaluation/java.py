"""Stanford's PTBTokenizer, from the jar that pycocoevalcap ships.

pycocoevalcap's own wrapper writes into its package folder, and pairs lines with ids without counting them, so
one carriage return shifts every later caption.
"""

import importlib.resources
import shutil
import subprocess
from collections.abc import Sequence

from capjax.errors import CapjaxError


def tokenize(texts: Sequence[str]) -> list[list[str]]:
    if (java := shutil.which("java")) is None:
        raise CapjaxError("the java tokenizer needs Java on the PATH; install it, or use the default tokenizer.")
    jar = importlib.resources.files("pycocoevalcap.tokenizer") / "stanford-corenlp-3.4.1.jar"
    options = ["-Dfile.encoding=UTF-8", "-Duser.language=en", "-cp", str(jar)]
    command = [java, *options, "edu.stanford.nlp.process.PTBTokenizer", "-preserveLines", "-lowerCase"]
    # The tokenizer looks past the end of a line, so a neutral line between captions keeps them apart.
    lines = "".join(f"{' '.join(text.split())}\nx\n" for text in texts)
    result = subprocess.run(command, input=lines.encode(), capture_output=True, check=False)
    output = result.stdout.decode().replace("\r\n", "\n").split("\n")[:-1]
    if result.returncode or output[1::2] != ["x"] * len(texts):
        reason = (result.stderr.decode(errors="replace").strip().splitlines() or ["no message"])[-1]
        raise CapjaxError(f"the java tokenizer failed or lost a line ({reason}); use the default tokenizer.")
    return [[token for token in line.split(" ") if token] for line in output[::2]]
