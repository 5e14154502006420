import pytest
from pydantic import Field, ValidationError

from worldbake_pipeline.base.settings import Settings
from worldbake_pipeline.base.validation import MAX_LINES, field_errors, suggest_name, to_input_error


class Peak(Settings):
    height: float = Field(1, gt=0)
    at: tuple[int, int] = (0, 0)


class Range(Settings):
    summit: Peak = Peak()
    peaks: tuple[Peak, ...] = ()


def error_of(model, document):
    with pytest.raises(ValidationError) as caught:
        model.model_validate(document)
    return caught.value


@pytest.mark.parametrize(
    ("model", "document", "line"),
    [
        (Range, {"summit": {"height": -1}}, "summit.height: should be greater than 0 (got -1)"),
        (Range, {"summit": {"height": True}}, "summit.height: true and false are not values of this key"),
        (Range, {"sumit": {}}, "sumit: unknown key. Did you mean summit?"),
        (Range, {"height": 3}, "height: unknown key. Did you mean summit.height?"),
        (Range, {"peaks": [{}, 3]}, "peaks.1: must be a table of keys, such as peaks.height (got 3)"),
        (Peak, {"colour": 1}, "colour: unknown key. The keys are: height, at."),
        (Peak, 3, "must be a table of keys (got 3)"),
    ],
)
def test_a_line_names_the_origin_the_field_and_the_cause(model, document, line):
    assert str(to_input_error(error_of(model, document), "a.toml", model)) == f"a.toml: {line}"


def test_brackets_pick_a_table_and_not_a_number_of_a_pair():
    (fault,) = field_errors(error_of(Range, {"peaks": [{"at": [1, None]}]}))
    assert fault.line().startswith("peaks.0.at.1: ")
    assert fault.line(brackets=True).startswith("peaks[0].at: ")


def test_values_can_be_withheld():
    assert field_errors(error_of(Peak, {"height": -7}), values=False)[0].line() == "height: should be greater than 0"


def test_only_the_first_errors_are_listed():
    assert len(str(to_input_error(error_of(Range, {"peaks": [1] * 500}))).splitlines()) == MAX_LINES


def test_a_wrong_name_gets_the_nearest_or_all():
    assert suggest_name("watr", ["water", "molten"]) == "Did you mean water?"
    assert suggest_name("x", ["water", "molten"], "fluids") == "The fluids are: water, molten."
