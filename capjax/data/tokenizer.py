"""A SentencePiece BPE vocabulary that we train, and the cleaning that goes before it."""

import functools
import io
import re
import string
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

import sentencepiece
from pydantic import Field

from capjax.config import Config
from capjax.errors import CapjaxError
from capjax.files import atomic

PAD, UNKNOWN, START, END = range(4)

_FILE = "tokenizer.model"
_SPACE = "\N{LOWER ONE EIGHTH BLOCK}"
_WORD = re.compile(rf"[^\s{_SPACE}\0]+")
_NOT_THESIS_TEXT = re.compile(rf"[^{string.ascii_letters}{string.digits}.]")
# SentencePiece refuses long lines, and scripts without spaces make long words.
_LONGEST_TRAINING_WORD = 256


class TokenizerConfig(Config):
    size: int = Field(default=32_000, ge=300)
    """At most this many pieces; a small corpus gives fewer."""
    cleaning: Literal["none", "thesis"] = "none"
    """`thesis` drops all that is not ASCII, and all punctuation but the period (section 4.4.2)."""

    def clean(self, word: str) -> str:
        return _NOT_THESIS_TEXT.sub("", word) if self.cleaning == "thesis" else unicodedata.normalize("NFC", word)


class Token(NamedTuple):
    """A piece of text and its offsets. `text` begins with a space if it begins a word."""

    id: int
    text: str
    start: int
    end: int


class Tokenizer:
    """Loses no text: a character that the vocabulary lacks is an `UNKNOWN` token, which `spell` can write."""

    def __init__(self, config: TokenizerConfig, folder: Path) -> None:
        self._arguments = (config, folder)
        self._config = config
        try:
            self._model = sentencepiece.SentencePieceProcessor(model_file=str(folder / _FILE))
        except (OSError, RuntimeError):
            raise CapjaxError(f"{folder / _FILE}: is missing or damaged; restore it from a copy.") from None
        self.size: int = self._model.vocab_size()
        self._bytes = [self._read_piece(index) for index in range(self.size)]
        self._first_byte = self._model.piece_to_id("<0x00>")
        self._split_word = functools.lru_cache(2**16)(self._split_new_word)

    def __reduce__(self) -> tuple[Any, ...]:
        return Tokenizer, self._arguments

    def split(self, text: str, start: int = 0, end: int | None = None) -> Iterator[Token]:
        for word in _WORD.finditer(text, start, len(text) if end is None else end):
            at = word.start()
            for token in self._split_word(word[0]):
                yield Token(token.id, token.text, at + token.start, at + token.end)

    def spell(self, text: str) -> list[int]:
        """The ids of the text's UTF-8 bytes."""
        return [self._first_byte + byte for byte in text.encode()]

    def piece(self, index: int) -> bytes:
        """What an id writes. It may be part of a character."""
        return self._bytes[index]

    def _read_piece(self, index: int) -> bytes:
        piece = self._model.id_to_piece(index)
        if self._model.is_byte(index):
            return bytes([int(piece[1:-1], 16)])
        return b"" if index <= END else piece.replace(_SPACE, " ").encode()

    def _split_new_word(self, word: str) -> tuple[Token, ...]:
        clean = self._config.clean(word)
        tokens, at, pending = [], -1, b""  # The word's leading space stands at -1.
        for index in self._model.encode(clean):
            pending += self._bytes[index]
            if text := pending.decode(errors="ignore"):
                span = (max(at, 0), at + len(text)) if clean == word else (0, len(word))
                tokens.append(Token(UNKNOWN if self._model.is_byte(index) else index, text, *span))
                at, pending = at + len(text), b""
        return tuple(tokens)


def train_tokenizer(config: TokenizerConfig, texts: Iterable[str], folder: Path) -> None:
    """Learns from word counts, so that memory grows with the distinct words and not with the corpus."""
    words: Counter[str] = Counter()
    for text in texts:
        words.update(_WORD.findall(text))
    counts: Counter[str] = Counter()
    for word, count in words.items():
        clean = config.clean(word)
        for start in range(0, len(clean), _LONGEST_TRAINING_WORD):
            counts[clean[start : start + _LONGEST_TRAINING_WORD]] += count
    if not counts:
        raise CapjaxError("no training text is left after cleaning; set model.tokenizer.cleaning=none.")

    model = io.BytesIO()
    try:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=(f"{word}\t{count}" for word, count in sorted(counts.items())),
            input_format="tsv",
            model_writer=model,
            model_type="bpe",
            vocab_size=config.size,
            hard_vocab_limit=False,
            byte_fallback=True,
            normalization_rule_name="identity",
            pad_id=PAD,
            unk_id=UNKNOWN,
            bos_id=START,
            eos_id=END,
            minloglevel=2,
        )
    except RuntimeError as error:
        if needed := re.search(r"smaller than required_chars\. \d+ vs (\d+)", str(error)):
            raise CapjaxError(f"this text needs model.tokenizer.size of at least {needed[1]}; raise it.") from None
        raise
    with atomic(folder / _FILE) as draft:
        draft.write_bytes(model.getvalue())
