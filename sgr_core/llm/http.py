"""HTTP plumbing that model adapters and toolsets share."""

import functools
import os
import ssl


def certificates() -> ssl.SSLContext:
    """Loading them costs more than a whole run, so all pools share them while these variables stay the same."""
    return _certificates(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))


@functools.cache
def _certificates(*_: str | None) -> ssl.SSLContext:
    import httpx2

    return httpx2.create_ssl_context()
