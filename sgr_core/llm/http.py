"""HTTP plumbing that model adapters and toolsets share."""

import functools
import os
import ssl


def certificates() -> ssl.SSLContext:
    """Return the SSL context that all connection pools share, since loading certificates is slow."""
    return _certificates(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))


@functools.cache
def _certificates(*_: str | None) -> ssl.SSLContext:
    import httpx2

    return httpx2.create_ssl_context()
