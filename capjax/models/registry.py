"""The trainable captioners, by the name that configs give in `model.name`."""

from typing import Annotated, Any

from pydantic import BeforeValidator, SerializeAsAny

from capjax.errors import suggest
from capjax.models.contract import ModelConfig
from capjax.models.multimodal import MultimodalConfig
from capjax.models.t5 import T5Config

MODELS: dict[str, type[ModelConfig]] = {"multimodal": MultimodalConfig, "t5": T5Config}


def _resolve(values: Any) -> ModelConfig:
    if isinstance(values, ModelConfig):
        return values
    name = str(values.get("name", "") if isinstance(values, dict) else "")
    if name not in MODELS:
        raise ValueError(f"name {name!r} is not a model; {suggest(name, MODELS)}")
    return MODELS[name].model_validate(values)


AnyModelConfig = Annotated[SerializeAsAny[ModelConfig], BeforeValidator(_resolve)]
