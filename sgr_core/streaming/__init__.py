"""Turns events into streamed text. Importing this package registers the built-in stream formats."""

from sgr_core.streaming.ag_ui import AGUIStreamingGenerator
from sgr_core.streaming.base import BaseStreamingGenerator
from sgr_core.streaming.open_webui import OpenWebUIStreamingGenerator
from sgr_core.streaming.openai_chunks import OpenAIStreamingGenerator

__all__ = [
    "AGUIStreamingGenerator",
    "BaseStreamingGenerator",
    "OpenAIStreamingGenerator",
    "OpenWebUIStreamingGenerator",
]
