"""The HTTP door: an OpenAI-compatible API, REST and Studio, over one runtime."""

from sgr_core.server.app import create_app

__all__ = ["create_app"]
