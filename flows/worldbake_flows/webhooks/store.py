"""Webhooks and their message queue. A message is stored in the same transaction as the event that it reports."""

import base64
import json
import secrets
import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, HttpUrl, field_validator
from sqlalchemy import func, select

from worldbake_flows.database.connection import Database
from worldbake_flows.database.tables import deliveries, webhooks
from worldbake_flows.jobs.errors import ConflictError, NotFoundError
from worldbake_flows.settings import Name, ServiceSettings
from worldbake_pipeline.base.errors import InputError

Event = Literal["revision.published", "job.completed", "job.failed", "job.cancelled"]
MAX_WEBHOOKS, MIN_KEY_BYTES = 100, 16


def _new_secret() -> str:
    return f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}"


class Webhook(BaseModel):
    """Where to send messages, which are signed according to Standard Webhooks."""

    model_config = ConfigDict(extra="forbid", json_schema_extra={"examples": [{"url": "https://game.example/hook"}]})

    url: HttpUrl = Field(description="Its host must be in WORLDBAKE_WEBHOOK_HOSTS.")
    secret: str = Field(
        default_factory=_new_secret, max_length=200, description="whsec_ and a key in base64. Unset: a new one is made."
    )
    events: list[Event] = Field(list(get_args(Event)), min_length=1, max_length=20)
    worlds: list[Name] | None = Field(None, max_length=1000, description="Unset: all.")

    @field_validator("secret")
    @classmethod
    def _base64(cls, secret: str) -> str:
        text = secret.strip().removeprefix("whsec_").rstrip("=")
        with suppress(ValueError):
            if len(base64.b64decode(text + "=" * (-len(text) % 4), validate=True)) >= MIN_KEY_BYTES:
                return secret.strip()
        raise ValueError(f"must be whsec_ and at least {MIN_KEY_BYTES} bytes in base64. Leave it out to have one made.")

    def check(self, settings: ServiceSettings) -> None:
        """Reject a host that is not allowed, or any client with the token could make the service call any machine."""
        host, port = self.url.host, self.url.port
        if not {host, f"{host}:{port}"} & set(settings.webhook_hosts):
            raise InputError(f"url: neither {host} nor {host}:{port} is in WORLDBAKE_WEBHOOK_HOSTS")


class Backlog(BaseModel):
    waiting: int = Field(description="Messages that have not been delivered yet.")
    error: str | None = Field(description="The error of the oldest message that has failed.")


class WebhookStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> dict[str, Webhook]:
        rows = self._database.run(webhooks.select().order_by(webhooks.c.name))
        return {name: Webhook.model_validate_json(document) for name, document in rows}

    def get(self, name: str) -> Webhook:
        if not (webhook := self.all().get(name)):
            raise NotFoundError(f"webhook: there is none called {name}")
        return webhook

    def put(self, name: str, webhook: Webhook) -> None:
        """Add or replace a webhook. Its waiting messages are sent to the new one at once."""
        with self._database.transaction():
            if len(self.all().keys() - {name}) >= MAX_WEBHOOKS:
                raise ConflictError(f"webhook: there are {MAX_WEBHOOKS} already, which is the limit")
            self._database.put(webhooks, name, document=webhook.model_dump_json())
            self._database.run(deliveries.update().where(deliveries.c.webhook == name).values(due=0))

    def delete(self, name: str) -> None:
        with self._database.transaction():
            self.get(name)
            self._database.run(webhooks.delete().where(webhooks.c.name == name))
            self._database.run(deliveries.delete().where(deliveries.c.webhook == name))

    def backlog(self, name: str) -> Backlog:
        own = deliveries.c.webhook == name
        failed = select(deliveries.c.error).where(own, deliveries.c.error.is_not(None)).order_by(deliveries.c.number)
        ((waiting, error),) = self._database.run(
            select(select(func.count()).where(own).scalar_subquery(), failed.limit(1).scalar_subquery())
        )
        return Backlog(waiting=waiting, error=error)

    def enqueue(self, event: str, data: dict[str, Any]) -> None:
        """Queue a message for each webhook that wants it. `data` has the `world` that it is about."""
        body = json.dumps({"type": event, "timestamp": datetime.now(UTC).isoformat(), "data": data})
        for name, webhook in self.all().items():
            if event in webhook.events and (webhook.worlds is None or data["world"] in webhook.worlds):
                row = {"id": f"msg_{secrets.token_hex(16)}", "created": time.time(), "due": 0, "attempts": 0}
                self._database.run(deliveries.insert().values(webhook=name, body=body, **row))
