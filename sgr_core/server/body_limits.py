"""Limits on a request's body. They are checked on its bytes, before anything parses it."""

import itertools
import re

from fastapi import HTTPException
from starlette.types import Message, Receive

# A string is matched only to skip it. Each of the other characters comes before one value.
_TOKEN = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|([,\[{])', re.DOTALL)


def too_large(max_bytes: int) -> HTTPException:
    return HTTPException(413, f"the body is over the limit of {max_bytes:,} bytes (server.max_body_bytes)")


def limited(receive: Receive, max_bytes: int, max_values: int) -> Receive:
    """Wrap `receive` to refuse a body that is too long, or whose many small values would fill the memory."""
    chunks: list[bytes] = []
    size = 0

    async def checked() -> Message:
        nonlocal size
        message = await receive()
        chunks.append(message.get("body", b""))
        size += len(chunks[-1])
        if size > max_bytes:
            raise too_large(max_bytes)
        if not message.get("more_body"):
            is_crowded = size > max_values and _has_more_values(b"".join(chunks), max_values)
            chunks.clear()
            if is_crowded:
                raise HTTPException(
                    413, f"the body has more than {max_values:,} JSON values (server.max_body_values)"
                )
        return message

    return checked


def _has_more_values(body: bytes, limit: int) -> bool:
    if sum(map(body.count, b",[{")) <= limit:
        return False
    if b"\0" in body:  # UTF-16 or UTF-32, in which the pattern cannot tell where a string ends
        return True
    # In valid JSON a value has at most two strings, its key and itself, so this many tokens settle it.
    tokens = itertools.islice(_TOKEN.finditer(body), 3 * limit + 3)
    return sum(token.lastindex is not None for token in tokens) > limit
