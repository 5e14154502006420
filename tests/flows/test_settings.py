import pytest

from worldbake_flows.settings import load_settings
from worldbake_pipeline.base.errors import InputError


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("STORE", "/data"),
        ("DATABASE_URL", "mysql://a/b"),
        ("MAX_QUEUE", "lots"),
        ("PORT", "-1"),
        ("PRIVATE_READS", "true"),
    ],
)
def test_a_bad_setting_names_its_variable(monkeypatch, name, value):
    monkeypatch.setenv(f"WORLDBAKE_{name}", value)
    with pytest.raises(InputError, match=f"WORLDBAKE_{name}: "):
        load_settings()
