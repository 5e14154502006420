"""Merge a user's keys over a built-in definition."""

from typing import Any


def merge_tables(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Merge top-level tables key by key. Any other value, or a deeper table, is replaced."""
    return base | {
        key: base[key] | value if isinstance(value, dict) and isinstance(base.get(key), dict) else value
        for key, value in changes.items()
    }
