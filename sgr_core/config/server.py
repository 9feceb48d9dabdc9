"""The `server` section."""

from sgr_core.config.fields import Closed


class ServerConfig(Closed):
    """The HTTP server."""
