"""Talking to models. `base.py` is the interface, and each API has an adapter, such as `openai_chat/`."""

from sgr_core.llm.base import Model, ModelDelta, ModelRequest, ModelResponse
from sgr_core.llm.errors import ModelError

__all__ = ["Model", "ModelDelta", "ModelError", "ModelRequest", "ModelResponse"]
