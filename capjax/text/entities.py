"""Named entities and proper nouns, by spaCy."""

from collections.abc import Iterable
from typing import NamedTuple

from capjax.errors import CapjaxError, missing_extra

DEFAULT_MODEL = "en_core_web_sm"

_GROUPS = {"WHO": ("PERSON", "NORP", "ORG"), "WHEN": ("DATE", "TIME"), "WHERE": ("FAC", "GPE", "LOC")}
GROUPS = (*_GROUPS, "MISC")
_NUMERIC = ("DATE", "TIME", "PERCENT", "MONEY", "QUANTITY", "ORDINAL", "CARDINAL")


class Entity(NamedTuple):
    text: str
    label: str
    start: int = 0

    @property
    def group(self) -> str:
        """WHO, WHEN, WHERE or MISC (Zhou et al. 2022, table 3)."""
        return next((group for group, labels in _GROUPS.items() if self.label in labels), "MISC")

    @property
    def is_name(self) -> bool:
        return self.label not in _NUMERIC


class Analysis(NamedTuple):
    entities: tuple[Entity, ...]
    proper_nouns: tuple[str, ...] = ()


class Recognizer:
    """A spaCy pipeline, by package name or folder."""

    def __init__(self, model: str = DEFAULT_MODEL) -> None:
        try:
            import spacy
        except ImportError:
            raise missing_extra("finding entities", "entities") from None
        try:
            self._nlp = spacy.load(model, exclude=["lemmatizer"])
        except OSError:
            raise CapjaxError(f"{model}: spaCy has no such model; run `python -m spacy download {model}`.") from None
        if not any("doc.ents" in self._nlp.get_pipe_meta(name).assigns for name in self._nlp.pipe_names):
            raise CapjaxError(f"{model}: does not find entities; name a model that does, such as {DEFAULT_MODEL}.")
        meta = self._nlp.meta
        self.identity = f"{meta['lang']}_{meta['name']}-{meta['version']},spacy-{spacy.__version__}"

    def analyze(self, texts: Iterable[str]) -> list[Analysis]:
        return [
            Analysis(
                tuple(Entity(entity.text, entity.label_, entity.start_char) for entity in doc.ents),
                tuple(token.text for token in doc if token.pos_ == "PROPN"),
            )
            for doc in self._nlp.pipe(texts, batch_size=128)
        ]

    def words(self, texts: Iterable[str]) -> set[str]:
        """The distinct tokens of the texts."""
        return {token.text for doc in self._nlp.tokenizer.pipe(texts) for token in doc}
