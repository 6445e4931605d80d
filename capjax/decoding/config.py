"""How captions are searched for."""

from typing import Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt, model_validator

from capjax.config import Config


class DecodeConfig(Config):
    beams: int = Field(default=4, ge=1, le=1024)
    """One beam is greedy search."""
    n_best: PositiveInt = 1
    min_length: NonNegativeInt = 1
    """Tokens before the end id."""
    max_length: int = Field(default=64, ge=1, le=4096)
    """Tokens with the end id."""
    length_penalty: NonNegativeFloat = 1.0
    """A caption of n tokens scores its log-probability divided by n to this power."""
    no_repeat: NonNegativeInt = 0
    """No run of this many tokens comes twice. 0 is off."""
    batch_size: PositiveInt = 32

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.n_best > self.beams:
            raise ValueError(f"n_best ({self.n_best}) should be at most beams ({self.beams})")
        if self.min_length > self.max_length:
            raise ValueError(f"min_length ({self.min_length}) should be at most max_length ({self.max_length})")
        return self
