"""What every section of a recipe has in common."""

import re
from typing import Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, field_validator

# For a key whose values are fixed words, which may then be typed in any case.
Word = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @field_validator("*", mode="before")
    @classmethod
    def _as_people_type(cls, value: Any, info: Any) -> Any:
        """Take a decimal comma where it can mean only one number, and refuse true and false as numbers."""
        if isinstance(value, bool | str):
            kind = str(cls.model_fields[info.field_name].annotation)
            if isinstance(value, bool) and "bool" not in kind:
                raise ValueError("true and false are not values of this key")
            if isinstance(value, str) and "float" in kind and re.fullmatch(r"\s*[-+]?\d+,\d+\s*", value):
                if re.fullmatch(r"\s*[-+]?[1-9]\d{0,2},\d{3}\s*", value):
                    plain, decimal = value.replace(",", ""), value.replace(",", ".")
                    raise ValueError(f"{value} could mean two numbers; write {plain} or {decimal}")
                return value.replace(",", ".")
        return value
