"""slow.txt names only what exists, so a renamed test cannot slip into the quick run unnoticed."""

from tests.support import ROOT, slow_tests


def exists(entry):
    path, _, test = entry.partition("::")
    return (ROOT / path).exists() and (not test or f"\ndef {test}(" in (ROOT / path).read_text(encoding="utf-8"))


def test_no_entry_is_stale():
    assert slow_tests() and sorted(entry for entry in slow_tests() if not exists(entry)) == []
