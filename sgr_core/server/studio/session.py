"""The sign-in cookie: an expiry date signed with an API key. It works only in Studio, and only while the key does."""

import hashlib
import hmac
import time

from fastapi import Request

from sgr_core.server.auth import Access, Caller, bearer, digest

COOKIE = "sgr_studio"
LIFETIME = 7 * 24 * 3600  # seconds


def token_for(key: str) -> str:
    return _signed(key, str(int(time.time()) + LIFETIME))


def caller_in(request: Request, access: Access) -> Caller:
    """Return the caller of `request`, by its key or cookie. Raises `Refused` with 401 if it has no valid one."""
    return access.caller(bearer(request.headers) or _key_of(request.cookies.get(COOKIE, ""), access))


def session_of(request: Request) -> str:
    """Return a name for the sign-in that tells nothing of its key. The page's script keeps drafts under it."""
    return digest(request.cookies.get(COOKIE, ""))[:16]


def _key_of(token: str, access: Access) -> str | None:
    until = token.partition(".")[0]
    for entry in access.settings.api_keys if token.isascii() else ():
        if hmac.compare_digest(token, _signed(entry.key, until)) and int(until) > time.time():
            return entry.key
    return None


def _signed(key: str, until: str) -> str:
    return f"{until}.{hmac.new(key.encode(), f'studio until {until}'.encode(), hashlib.sha256).hexdigest()}"
