"""The commands. Each imports what it needs when it runs, so that `--help` is quick."""

import itertools
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import capjax
from capjax import console
from capjax.cli import output as show
from capjax.errors import Skips

app = typer.Typer(
    help="Write a picture's caption from the document around it.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

_MODEL = "A workdir, an export, or a baseline: lead, headline, mention."
_DATA = "A records file or folder, or a prepared name."
Beams = Annotated[int | None, Option(help="Width of the search; 1 is greedy.  [default: the model's]")]
DataDir = Annotated[Path | None, Option(help="Where prepared data sets live.  [default: TFDS's folder]")]
Json = Annotated[bool, Option("--json", help="Print the scores as JSON.")]
Metrics = Annotated[str | None, Option(metavar="A,B", help="Among bleu, rouge_l, cider.  [default: all]")]
Search = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change the search, as in decode.n_best=3.")
]
SkipBad = Annotated[bool, Option("--skip-bad", help="Report bad records and go on without them.")]
Tokenizer = Annotated[str, Option(help="ptb needs nothing installed; java is the official one.")]


def _print_version(asked: bool) -> None:
    if asked:
        print(f"capjax {capjax.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    pass


@app.command()
def train(
    config: Annotated[str, Argument(help="A YAML file, or a shipped name such as news/small.")],
    data: Annotated[list[str], Option(help=f"{_DATA} Repeat it to join several.")],
    workdir: Annotated[Path, Option(help="The run's folder.")],
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Change the config, as in train.steps=500."),
    ] = None,
    data_dir: DataDir = None,
    skip_bad: SkipBad = False,
    workers: Annotated[int, Option(min=0, help="Extra processes that prepare batches.")] = 0,
) -> None:
    """Train a model. The same command again resumes it."""
    from capjax.config import parse_overrides

    overrides = parse_overrides(settings or [])
    capjax.train(config, data, workdir, overrides=overrides, data_dir=data_dir, skip_bad=skip_bad, workers=workers)


@app.command()
def evaluate(
    model: Annotated[str, Argument(help=_MODEL)],
    data: Annotated[str, Option(help=_DATA)],
    output: Annotated[
        Path | None,
        Option(help="The folder for predictions.jsonl and scores.json.  [default: write nothing]"),
    ] = None,
    split: Annotated[str, Option(help="train, validation, test or all.")] = "test",
    beams: Beams = None,
    settings: Search = None,
    metrics: Metrics = None,
    tokenizer: Tokenizer = "ptb",
    as_json: Json = False,
    data_dir: DataDir = None,
    skip_bad: SkipBad = False,
) -> None:
    """Caption a split of a data set and score it."""
    options = {"split": split, "data_dir": data_dir, "skip_bad": skip_bad, **_search(beams, settings)}
    show.scores(capjax.evaluate(model, data, output, metrics=_names(metrics), tokenizer=tokenizer, **options), as_json)


@app.command()
def caption(
    inputs: Annotated[list[Path], Argument(metavar="INPUT...", help="JSONL files of records, or images.")],
    model: Annotated[str, Option(help=_MODEL)],
    context: Annotated[Path | None, Option(help="A plain text file with the images' article.")] = None,
    beams: Beams = None,
    settings: Search = None,
    output: Annotated[Path | None, Option(help="A JSONL file.  [default: standard output]")] = None,
    skip_bad: SkipBad = False,
) -> None:
    """Caption records, or images with their article."""
    from capjax.readers.records import stream

    if output and output.resolve() in [path.resolve() for path in (*inputs, context) if path]:
        raise capjax.CapjaxError(f"{output}: is also an input; name another --output.")
    skips = Skips(skip_bad)
    records = itertools.chain.from_iterable([stream(path, skips, context) for path in inputs])
    captions = capjax.load(model).stream(records, skip_bad=skip_bad, **_search(beams, settings))
    show.captions(console.track(captions, "captioning") if output else captions, output)
    skips.summarize()


@app.command()
def export(
    workdir: Annotated[Path, Argument(help="A run's folder.")],
    output: Annotated[Path, Option(help="The folder to write.")],
) -> None:
    """Write a run's best model as a self-contained folder."""
    capjax.export(workdir, output)
    console.note(f"exported to {output}")


@app.command()
def score(
    predictions: Annotated[Path, Argument(help='JSONL with "id" and "caption".')],
    references: Annotated[Path, Option(help="JSONL with the same ids, such as a split's records.")],
    metrics: Metrics = None,
    tokenizer: Tokenizer = "ptb",
    as_json: Json = False,
) -> None:
    """Score predictions against references."""
    show.scores(capjax.score(predictions, references, metrics=_names(metrics), tokenizer=tokenizer), as_json)


@app.command()
def prepare(
    builder: Annotated[str, Argument(help="A builder's name, such as records.")],
    source: Annotated[Path, Option(help="The file or folder to read.")],
    data_dir: DataDir = None,
    skip_bad: SkipBad = False,
) -> None:
    """Build a TFDS data set and print its name."""
    print(capjax.prepare(builder, source, data_dir=data_dir, skip_bad=skip_bad))


@app.command()
def quickstart(
    workdir: Annotated[Path, Option(help="Where the sample and the run go.")] = Path("runs/quickstart"),
) -> None:
    """Generate a sample, train on it and score the result, with no download."""
    from capjax.quickstart import run

    show.quickstart(run(workdir))


def _names(listed: str | None) -> list[str] | None:
    return [name.strip().lower() for name in listed.split(",")] if listed else None


def _search(beams: int | None, settings: list[str] | None) -> dict[str, Any]:
    from capjax.config import parse_overrides

    overrides = parse_overrides(settings or [])
    for key in overrides:
        if not key.startswith("decode."):
            raise capjax.CapjaxError(f"--set {key}: a trained model takes only decode keys, as in decode.beams.")
    search = {key.removeprefix("decode."): value for key, value in overrides.items()}
    return search if beams is None else search | {"beams": beams}
