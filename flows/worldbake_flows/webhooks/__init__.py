"""Webhooks: their store, and the delivery of their messages."""
