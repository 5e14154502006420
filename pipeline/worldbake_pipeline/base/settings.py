"""The base model of every section of a recipe."""

import functools
import re
from collections.abc import Iterator
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, field_validator

# Accepts a name in any case. `Settings` does this for `Literal` fields by itself.
CaseInsensitive = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)


def _literal_strings(kind: Any) -> Iterator[str]:
    """The strings of every `Literal` in a type, including inside unions and lists."""
    for part in get_args(kind):
        if get_origin(kind) is Literal and isinstance(part, str):
            yield part
        else:
            yield from _literal_strings(part)


def _match_literal(value: Any, words: dict[str, str]) -> Any:
    return words.get(value.strip().lower(), value) if isinstance(value, str) else value


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @classmethod
    @functools.cache
    def _literals(cls, field: str) -> dict[str, str]:
        return {word.lower(): word for word in _literal_strings(cls.model_fields[field].annotation)}

    @classmethod
    @functools.cache
    def _type_texts(cls, name: str) -> tuple[str, str]:
        """A field's type, and the other types that its validators take."""
        field = cls.model_fields[name]
        return str(field.annotation), str([getattr(one, "json_schema_input_type", "") for one in field.metadata])

    @field_validator("*", mode="before")
    @classmethod
    def _check_length(cls, value: Any, info: Any) -> Any:
        """Check a length limit first, since pydantic checks it only after validating every item."""
        if isinstance(value, list | tuple | dict):
            for bound in cls.model_fields[info.field_name].metadata:
                if len(value) > (getattr(bound, "max_length", None) or len(value)):
                    raise ValueError(f"should have at most {bound.max_length} items, not {len(value):,}")
        return value

    @field_validator("*", mode="before")
    @classmethod
    def _normalize_input(cls, value: Any, info: Any) -> Any:
        """Accept literals in any case, and an unambiguous decimal comma. Refuse a boolean given for a number."""
        listed = isinstance(value, list | tuple)
        if (listed or isinstance(value, str)) and (words := cls._literals(info.field_name)):
            value = [_match_literal(item, words) for item in value] if listed else _match_literal(value, words)
        if isinstance(value, bool | str):
            kind, also = cls._type_texts(info.field_name)
            if isinstance(value, bool) and "bool" not in kind + also:
                raise ValueError("true and false are not values of this key")
            if isinstance(value, str) and "float" in kind and re.fullmatch(r"\s*[-+]?\d+,\d+\s*", value):
                if re.fullmatch(r"\s*[-+]?[1-9]\d{0,2},\d{3}\s*", value):
                    plain, decimal = value.replace(",", ""), value.replace(",", ".")
                    raise ValueError(f"{value} could mean two numbers; write {plain} or {decimal}")
                return value.replace(",", ".")
        return value
