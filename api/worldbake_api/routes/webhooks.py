"""Webhooks."""

from fastapi import APIRouter, Request
from pydantic import BaseModel, Field

from worldbake_api.snapshots import Jobs, NewName
from worldbake_flows.webhooks.store import Backlog, Event, Webhook, WebhookStore

router = APIRouter(prefix="/v1/webhooks", tags=["webhooks"])


class WebhookStatus(Backlog):
    name: str
    origin: str = Field(
        description="The URL without its path, which may be secret.", examples=["https://game.example:443"]
    )
    events: list[Event]
    worlds: list[str] | None


class NewWebhook(WebhookStatus):
    secret: str | None = Field(description="Sent only in this reply, and only if the service generated it.")


class WebhookList(BaseModel):
    webhooks: list[WebhookStatus]


def _status(webhooks: WebhookStore, name: str, webhook: Webhook) -> WebhookStatus:
    origin = f"{webhook.url.scheme}://{webhook.url.host}:{webhook.url.port}"
    return WebhookStatus(
        name=name, origin=origin, events=webhook.events, worlds=webhook.worlds, **dict(webhooks.backlog(name))
    )


@router.get("")
def list_webhooks(job_store: Jobs) -> WebhookList:
    """List the webhooks, with their backlogs."""
    return WebhookList(webhooks=[_status(job_store.webhooks, *named) for named in job_store.webhooks.all().items()])


@router.get("/{name}")
def get_webhook(job_store: Jobs, name: NewName) -> WebhookStatus:
    """Get a webhook and its backlog."""
    return _status(job_store.webhooks, name, job_store.webhooks.get(name))


@router.put("/{name}")
def put_webhook(request: Request, job_store: Jobs, name: NewName, body: Webhook) -> NewWebhook:
    """Create or replace a webhook. It receives the events from now on."""
    body.check(job_store.settings)
    request.app.state.revision_events.poll()  # so that it is not sent the earlier revisions
    job_store.webhooks.put(name, body)
    made = None if "secret" in body.model_fields_set else body.secret
    return NewWebhook(**dict(_status(job_store.webhooks, name, body)), secret=made)


@router.delete("/{name}", status_code=204)
def delete_webhook(job_store: Jobs, name: NewName) -> None:
    """Delete a webhook and its backlog."""
    job_store.webhooks.delete(name)
