"""Loading a model and captioning with it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from capjax import config as configs
from capjax import console
from capjax.errors import CapjaxError, Skips
from capjax.files import StrPath
from capjax.models.baselines import BASELINES
from capjax.readers.records import parse
from capjax.records import Caption, Record

Records = Iterable[Record | Mapping[str, Any]]
_Engine = Callable[[Iterable[Record], Mapping[str, Any], Skips], Iterator[Caption]]


class Captioner:
    """A model that is ready to caption. Get one from `capjax.load`."""

    def __init__(self, engine: _Engine, training_log: Path | None = None) -> None:
        self._engine, self._training_log = engine, training_log

    def caption(self, records: Records, *, skip_bad: bool = False, **decode: Any) -> list[Caption]:
        """One Caption for each record, in order.

        Records may be plain dicts. `decode` overrides the model's search settings, as in `beams=8, n_best=3`.
        With `skip_bad`, a bad record is reported on standard error and gets no Caption.
        """
        return list(self.stream(records, skip_bad=skip_bad, **decode))

    def stream(self, records: Records, *, skip_bad: bool = False, **decode: Any) -> Iterator[Caption]:
        """Like `caption`, in constant memory."""
        skips = Skips(skip_bad)
        yield from self._engine(_parsed(records, skips), decode, skips)
        skips.summarize()


def load(model: StrPath) -> Captioner:
    """Opens a workdir, an export, or a baseline: "lead", "headline" or "mention"."""
    if isinstance(model, str) and model in BASELINES:
        return Captioner(_baseline(model))
    if not Path(model).is_dir():
        raise CapjaxError(f"{model}: there is no such model; name a workdir, an export, or {', '.join(BASELINES)}.")
    return Captioner(_network(Path(model)), Path(model, "metrics.jsonl"))


def _parsed(records: Records, skips: Skips) -> Iterator[Record]:
    if isinstance(records, str | Path | Record | Mapping):
        raise CapjaxError("caption takes a list of records; wrap one in [...], or use capjax.read(path).")
    for index, record in enumerate(records):
        with skips.guard():
            yield record if isinstance(record, Record) else parse(record, f"records[{index}]")


def _baseline(name: str) -> _Engine:
    def engine(records: Iterable[Record], decode: Mapping[str, Any], skips: Skips) -> Iterator[Caption]:
        if decode:
            raise CapjaxError(f"{name} copies text and does not search; leave out {', '.join(decode)}.")
        empty = 0
        for caption in map(BASELINES[name], records):
            empty += not caption.caption
            yield caption
        if empty:
            console.warn(f"records with no {name}, whose captions are empty: {empty:,}")

    return engine


def _network(folder: Path) -> _Engine:
    # Imported here, so that the baselines do not wait for JAX.
    import jax

    from capjax import devices
    from capjax.data.pictures import Pixels
    from capjax.decoding.config import DecodeConfig
    from capjax.decoding.generator import Generator
    from capjax.exports import open_trained

    devices.keep_compilations()
    trained = open_trained(folder)
    config, mesh = trained.config, devices.make_mesh(devices.MeshConfig())
    pictures = Pixels(config.model.vision) if config.model.vision else None
    generate = Generator(trained.blueprint, config.model.featurizer(trained.assets, config.context, pictures), mesh)
    weights = jax.device_put(trained.weights, devices.replicated(mesh))

    def engine(records: Iterable[Record], decode: Mapping[str, Any], skips: Skips) -> Iterator[Caption]:
        settings = configs.build(DecodeConfig, config.decode.model_dump(), decode, where="decode")
        return generate(weights, records, settings, skips)

    return engine
