"""Webhooks."""

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from worldbake_api.snapshots import NewName
from worldbake_api.write_access import Jobs
from worldbake_flows.webhooks.store import Backlog, Event, Webhook, WebhookStore

router = APIRouter(prefix="/v1/webhooks", tags=["webhooks"])


class WebhookStatus(Backlog):
    name: str
    origin: str = Field(description="Of its URL, whose path may be a secret.", examples=["https://game.example:443"])
    events: list[Event]
    worlds: list[str] | None


class NewWebhook(WebhookStatus):
    secret: str | None = Field(description="Only here, and only if the service made it.")


class WebhookList(BaseModel):
    webhooks: list[WebhookStatus]


def _status(webhooks: WebhookStore, name: str, webhook: Webhook) -> WebhookStatus:
    origin = f"{webhook.url.scheme}://{webhook.url.host}:{webhook.url.port}"
    return WebhookStatus(
        name=name, origin=origin, events=webhook.events, worlds=webhook.worlds, **dict(webhooks.backlog(name))
    )


@router.get("")
def list_webhooks(job_store: Jobs) -> WebhookList:
    """Each with the messages that wait for it."""
    webhooks = WebhookStore(job_store.database)
    return WebhookList(webhooks=[_status(webhooks, *named) for named in webhooks.all().items()])


@router.get("/{name}")
def get_webhook(job_store: Jobs, name: NewName) -> WebhookStatus:
    """A webhook, and the messages that wait for it."""
    webhooks = WebhookStore(job_store.database)
    return _status(webhooks, name, webhooks.get(name))


@router.put("/{name}")
def put_webhook(request: Request, job_store: Jobs, name: NewName, body: Webhook) -> NewWebhook:
    """Create or replace a webhook. It is told of what happens from now on."""
    body.check(job_store.settings)
    request.app.state.herald.look()  # so that earlier revisions count as told
    (webhooks := WebhookStore(job_store.database)).put(name, body)
    made = None if "secret" in body.model_fields_set else body.secret
    return NewWebhook(**dict(_status(webhooks, name, body)), secret=made)


@router.delete("/{name}", status_code=204)
def delete_webhook(job_store: Jobs, name: NewName) -> None:
    """Delete a webhook, and the messages that wait for it."""
    WebhookStore(job_store.database).delete(name)
