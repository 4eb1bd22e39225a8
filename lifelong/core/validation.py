"""Checks what people type against pydantic models, and says what is wrong in one message."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ValidationError

from lifelong.core.errors import LifelongError, unknown


def validate[Model: BaseModel](
    model: type[Model], values: Mapping[str, Any], where: str, kind: str = "key", base: Mapping[str, Any] | None = None
) -> Model:
    """`values`, laid over `base`, as a `model`. Letter case, stray spaces and hyphens in keys do not matter."""
    fields = {name.casefold(): name for name in model.model_fields}
    tidy: dict[str, Any] = {}
    for key, value in values.items():
        name = fields.get(key.strip().casefold().replace("-", "_"))
        if name is None:
            raise LifelongError(f"{where}: {unknown(kind, key, model.model_fields)}")
        if name in tidy:
            raise LifelongError(f"{where}: {name!r} is given twice. Keep one.")
        tidy[name] = value
    tidy = {**(base or {}), **tidy}
    try:
        return model.model_validate(tidy)
    except ValidationError as error:
        problem = error.errors()[0]
        reason = problem["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        reason = reason.replace("a valid tuple", "a list in square brackets")
        if not problem["loc"]:
            raise LifelongError(f"{where}: {reason}.") from error
        name = str(problem["loc"][0])
        if name not in tidy and problem["type"] != "missing":
            raise LifelongError(f"{where}: {name} = {problem['input']!r:.80}, but {reason}.") from error
        if name not in tidy:
            raise LifelongError(f"{where}: {name!r} is missing.") from error
        raise LifelongError(f"{where}: {name} = {tidy[name]!r:.80}, but {reason}.") from error
