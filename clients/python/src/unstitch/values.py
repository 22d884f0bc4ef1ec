"""Python's values, as the journal keeps them."""

import dataclasses
import json
import math
from collections.abc import Mapping
from enum import Enum
from typing import Any

# The host takes a body of 1 MiB, in which a character can take six bytes.
MAX_TEXT = 100_000
MAX_VALUE = 300_000


def plain(value: object) -> Any:
    """Return a value as JSON holds it. What JSON has no form for becomes its text."""
    if isinstance(value, Enum):
        return plain(value.value)
    if value is None or isinstance(value, str | int) or isinstance(value, float) and math.isfinite(value):
        return value
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [plain(item) for item in value]
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if callable(dump := getattr(value, "model_dump", None)):
        return plain(dump(mode="json"))
    return str(value)


def kept(value: object) -> Any:
    """Return a result as it is reported. One that is too large is cut, since the call has been made."""
    try:
        result = plain(value)
        text = json.dumps(result)
    except Exception as cause:
        return f"(a {type(value).__name__} that cannot be kept: {cause!r:.200})"
    return result if len(text) <= MAX_VALUE else text[:MAX_TEXT] + "… (cut)"


def failure(error: BaseException) -> dict[str, Any]:
    """Return an exception as it is reported. The host judges by its classes whether the call may have acted."""
    types: list[str] = []
    seen: list[BaseException] = []
    cause: BaseException | None = error
    while cause is not None and cause not in seen:
        seen.append(cause)
        types += [kind.__name__ for kind in type(cause).__mro__]
        cause = cause.__cause__ or cause.__context__
    return {"error": f"{type(error).__name__}: {error}"[:MAX_TEXT], "error_types": types}
