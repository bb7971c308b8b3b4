"""The base of every table in `wildfire.toml`."""

import difflib
from typing import Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, model_validator

OneOrMore = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                close = difflib.get_close_matches(key.lower(), cls.model_fields, n=1)
                cure = f"Did you mean `{close[0]}`?" if close else f"Choose from {', '.join(cls.model_fields)}."
                raise ValueError(f"`{key}` is not a setting here. {cure}")
        return given
