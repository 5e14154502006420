"""Webhook delivery, with exponential backoff. Every API process runs it, and they share the queue."""

import asyncio
import functools
import logging
import random
import ssl
import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import select

from worldbake_flows.database.tables import deliveries
from worldbake_flows.jobs.store import JobStore
from worldbake_flows.webhooks.store import Webhook
from worldbake_pipeline.base.errors import InputError, WorldbakeError

POLL_SECONDS, ANSWER_SECONDS = 0.25, 15.0
CLAIM_SECONDS = ANSWER_SECONDS + 5  # after which a message whose sender was killed is sent again
FIRST_DELAY, MAX_DELAY, GIVE_UP_SECONDS = 1.0, 3600.0, 3 * 86_400

logger = logging.getLogger("worldbake.webhooks")
_ssl_context = functools.cache(ssl.create_default_context)


async def _post(webhook: Webhook, message: Any) -> str | None:
    """Returns the error, or None on success. Redirects are not followed, and the reply's body is not read."""
    import httpx  # slow to import, and needed only with webhooks
    import standardwebhooks

    sent = datetime.now(UTC)
    headers = {
        "content-type": "application/json",
        "user-agent": "worldbake",
        "webhook-id": message.id,
        "webhook-timestamp": str(int(sent.timestamp())),
        "webhook-signature": standardwebhooks.Webhook(webhook.secret).sign(message.id, sent, message.body),
    }
    try:
        async with (
            asyncio.timeout(ANSWER_SECONDS),
            httpx.AsyncClient(verify=await asyncio.to_thread(_ssl_context), timeout=None, trust_env=False) as client,
            client.stream("POST", str(webhook.url), content=message.body, headers=headers) as response,
        ):
            return None if response.is_success else f"it answered {response.status_code}"
    except TimeoutError:
        return f"it did not answer in {ANSWER_SECONDS:g} s"
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        return f"it cannot be reached: {type(error).__name__}"


class WebhookDelivery:
    def __init__(self, job_store: JobStore) -> None:
        self._database, self._settings, self._webhooks = job_store.database, job_store.settings, job_store.webhooks

    def _due(self) -> set[str]:
        due = select(deliveries.c.webhook).where(deliveries.c.due <= time.time()).distinct()
        return {name for (name,) in self._database.run(due)}

    def _claim(self, name: str) -> tuple[Webhook, Any] | None:
        due = deliveries.select().where(deliveries.c.webhook == name, deliveries.c.due <= time.time())
        with self._database.transaction():
            for message in self._database.run(due.order_by(deliveries.c.due, deliveries.c.number).limit(1)):
                row = deliveries.update().where(deliveries.c.number == message.number)
                self._database.run(row.values(due=time.time() + CLAIM_SECONDS))
                return self._webhooks.get(name), message
        return None

    def _record(self, message: Any, error: str | None) -> None:
        row, facts = deliveries.c.number == message.number, {"facts": {"webhook": message.webhook, "id": message.id}}
        if error and time.time() - message.created < GIVE_UP_SECONDS:
            delay = min(FIRST_DELAY * 2 ** min(message.attempts, 30), MAX_DELAY) * random.uniform(1, 1.2)
            again = {"due": time.time() + delay, "attempts": message.attempts + 1, "error": error}
            self._database.run(deliveries.update().where(row).values(**again))
            logger.warning("a message will be sent again in %.0f s: %s", delay, error, extra=facts)
            return
        self._database.run(deliveries.delete().where(row))
        if error:
            logger.error("a message is given up after %d tries: %s", message.attempts + 1, error, extra=facts)

    async def _serve(self, name: str) -> None:
        """One message at a time for each webhook, so that a slow listener holds up no other."""
        with suppress(WorldbakeError):  # the database is down; the claim will expire
            while claimed := await asyncio.to_thread(self._claim, name):
                try:
                    claimed[0].check(self._settings)  # the allowed hosts may have changed
                    error = await _post(*claimed)
                except InputError as refusal:
                    error = str(refusal)
                await asyncio.to_thread(self._record, claimed[1], error)

    async def run(self) -> None:
        """Deliver due messages until cancelled."""
        serving: dict[str, asyncio.Task[None]] = {}
        async with asyncio.TaskGroup() as group:
            while True:
                with suppress(WorldbakeError):
                    for name in await asyncio.to_thread(self._due):
                        if name not in serving or serving[name].done():
                            serving[name] = group.create_task(self._serve(name))
                await asyncio.sleep(POLL_SECONDS)
