"""Sends the journal's queued webhooks, signed as Standard Webhooks specifies."""

import asyncio
import functools
import hashlib
import random
import time
from collections.abc import Callable
from datetime import UTC, datetime
from urllib.parse import quote, urlsplit

from pydantic_core import to_json

from sgr_core import events as ev
from sgr_core.background.tasks import POLL_SECONDS, ErrorLog, logger
from sgr_core.config.sections.server import Webhook
from sgr_core.errors import NotFound, OutcomeUnknown, ToolError
from sgr_core.journal import Journal, outbox
from sgr_core.journal.outbox import Delivery

AT_ONCE = 10  # requests to one endpoint
MAX_DELAY_SECONDS = 3600
MAX_ATTEMPTS = 90  # which take about three days
_RENEW_SECONDS = 3600
_DATA_FIELDS = {"run_id", "seq", "pending", "answer", "output", "error", "usage"}


class WebhookSender:
    """Delivers to one endpoint. `server_url` returns the address that links to Studio start with."""

    def __init__(self, journal: Journal, webhook: Webhook, server_url: Callable[[], str]) -> None:
        self._journal, self._webhook, self._server_url = journal, webhook, server_url
        # A URL can be a secret, so the journal gets only its hash, and the log only its host.
        self._endpoint = _digest(webhook.url)
        self._label = f"the webhook to {urlsplit(webhook.url).hostname}"

    async def keep_sending(self) -> None:
        errors, renew_at = ErrorLog(self._label), 0.0
        while True:
            was_busy = False
            with errors.caught():
                if time.time() >= renew_at:
                    await self._subscribe(drops_unused=bool(renew_at))
                    renew_at = time.time() + _RENEW_SECONDS
                due = await self._journal.submit(lambda db: outbox.due(db, self._endpoint, AT_ONCE))
                was_busy = any(await asyncio.gather(*map(self._attempt, due)))
            if not was_busy:  # which also limits the work that a dead receiver causes
                await asyncio.sleep(POLL_SECONDS)

    async def _subscribe(self, drops_unused: bool) -> None:
        """Nothing is dropped at the start: after a long stop, the other endpoints have yet to be renewed."""
        events = self._webhook.events
        await self._journal.submit(lambda db: outbox.subscribe(db, self._endpoint, events), writing=True)
        if drops_unused:
            await self._journal.submit(outbox.drop_unused, writing=True)

    async def _attempt(self, num: int) -> bool:
        """Try one delivery, and return whether it succeeded. If this process dies, its claim runs out."""
        write = functools.partial(self._journal.submit, writing=True)
        delivery = await self._journal.submit(
            lambda db: outbox.claim(db, num, self._webhook.timeout + 2), writing=True
        )
        if not delivery:
            return False
        failure = await self._send(delivery)
        if failure and delivery.attempts < MAX_ATTEMPTS:
            delay = min(2.0**delivery.attempts, MAX_DELAY_SECONDS) * random.uniform(0.8, 1)
            message = "%s for run %s failed, and is tried again in %.0f s: %s"
            logger.warning(message, self._label, delivery.run_id, delay, failure)
            await write(lambda db: outbox.postpone(db, num, delay))
            return False
        if failure:
            logger.error("%s for run %s is given up: %s", self._label, delivery.run_id, failure)
        await write(lambda db: outbox.remove(db, num))
        return not failure

    async def _send(self, delivery: Delivery) -> str | None:
        """Make the request, and return why it failed, if it did. Nothing is sent of a run that was deleted."""
        import httpx2
        import standardwebhooks

        from sgr_core.tools.builtin.http.client import Credentials, send

        if not delivery.run_id:
            return None
        try:
            started = await self._journal.started(delivery.run_id)
            (event,) = await self._journal.read(delivery.run_id, after=delivery.seq - 1, limit=1)
        except NotFound:
            return None
        body, now = self._body(started, event), datetime.now(UTC)
        # With the time, since a run's id can be used again once the run is deleted.
        message_id = "msg_" + _digest(f"{event.run_id} {event.seq} {event.at!r}")
        headers = {
            "Content-Type": "application/json",
            "webhook-id": message_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": standardwebhooks.Webhook(self._webhook.secret).sign(message_id, now, body),
        }
        try:
            request = httpx2.Request("POST", self._webhook.url, headers=headers, content=body)
            reply = await send(
                request, Credentials({}, {}), self._webhook.timeout, read_only=False, limit=0, redirects=0
            )
        except (ToolError, OutcomeUnknown) as error:
            return str(error)
        except httpx2.InvalidURL:
            return "its url is not valid"
        return None if reply.response.is_success else reply.status

    def _body(self, started: ev.RunStarted, event: ev.Event) -> bytes:
        data = started.model_dump(include={"kind", "name", "thread_id", "resource_id"})
        data |= event.model_dump(include=_DATA_FIELDS)
        data["status"] = ev.status_after(event)
        data["studio_url"] = f"{self._server_url()}/studio/runs/{quote(event.run_id, safe='')}"
        payload = {"type": event.type, "timestamp": datetime.fromtimestamp(event.at, UTC), "data": data}
        return to_json(payload, inf_nan_mode="null")


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]
