import inspect

from worldbake_flows import flows
from worldbake_flows.kinds import kinds


def test_each_flow_takes_and_passes_on_every_key_of_its_kind_of_job(monkeypatch):
    monkeypatch.setattr(flows, "run_as_job", lambda kind, **parameters: (kind, parameters))
    assert flows.FLOWS.keys() == kinds().keys()
    for kind, flow in flows.FLOWS.items():
        given = {name: object() for name in kinds()[kind].model_fields}
        assert inspect.signature(flow.fn).parameters.keys() == given.keys()
        assert flow.fn(**given) == (kind, given)
