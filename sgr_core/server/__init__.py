"""The HTTP server: an OpenAI-compatible API, a REST API and Studio, over one runtime."""

from sgr_core.server.app import create_app

__all__ = ["create_app"]
