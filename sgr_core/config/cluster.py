"""The `cluster` section."""

from sgr_core.config.fields import Closed


class ClusterConfig(Closed):
    """Workers on other machines."""
