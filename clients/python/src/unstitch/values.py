"""Python's values, as the journal keeps them."""

import base64
import dataclasses
import datetime
import json
import math
import numbers
import pathlib
import uuid
from collections.abc import Mapping, Sequence, Set
from enum import Enum
from typing import Any, NoReturn

from .errors import UnstitchError

# The host takes a body of 1 MiB, and a call's report has three values.
MAX_TEXT = 100_000
MAX_VALUE = 300_000

# An object with only one of these keys stands for bytes, or for a value that could not be kept.
BYTES = "$bytes"
UNKEPT = "$unkept"

# The text of one of these says all that there is to it.
TEXTUAL = (numbers.Number, datetime.date, datetime.time, datetime.timedelta, uuid.UUID, pathlib.PurePath)
OF_IDS = ("bson", "ipaddress", "pydantic")


class Unkept:
    """What a reverse gets in place of a value that the journal could not keep. Any use of it raises."""

    def __init__(self, what: str) -> None:
        self._what = what

    def _refuse(self, *_: object) -> NoReturn:
        raise UnstitchError(f"the reverse needs {self._what}, which could not be kept")

    __getattr__ = __getitem__ = __iter__ = __bool__ = __eq__ = __str__ = __repr__ = _refuse


def encoded(value: object) -> bytes:
    # Half a character becomes its escape, which JSON has too.
    return json.dumps(value, ensure_ascii=False, allow_nan=False).encode(errors="backslashreplace")


def plain(value: object, *, whole: bool = False) -> Any:
    """Return a value as JSON holds it. Of an object that has no such form it keeps the class, or with whole raises."""
    if isinstance(value, Enum):
        return plain(value.value, whole=whole)
    if value is None or isinstance(value, str | int) or isinstance(value, float) and math.isfinite(value):
        return value
    if isinstance(value, TEXTUAL):
        return str(value)
    if isinstance(value, bytes | bytearray | memoryview):
        return {BYTES: base64.b64encode(value).decode()}
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: plain(getattr(value, field.name), whole=whole) for field in dataclasses.fields(value)}
    if callable(dump := getattr(value, "model_dump", None)):
        return plain(dump(mode="json"), whole=whole)
    # A database's row may have keys, and yet be no Mapping.
    if all(hasattr(type(value), name) for name in ("keys", "__len__", "__getitem__")):
        return {str(key): plain(item, whole=whole) for key, item in dict(value).items()}  # type: ignore[call-overload]
    if isinstance(value, Sequence | Set):
        return [plain(item, whole=whole) for item in value]
    # An id or an address has a text of its own. So may a whole record, whose text is not all of it.
    if type(value).__str__ is not object.__str__ and (not whole or type(value).__module__.startswith(OF_IDS)):
        return str(value)
    if whole:
        raise UnstitchError(f"a {type(value).__name__} cannot be kept", "Return its fields, as a dict.")
    return {UNKEPT: f"a {type(value).__name__}"}


def revived(value: Any) -> Any:
    """Return a value from the journal as a function gets it."""
    if isinstance(value, list):
        return [revived(item) for item in value]
    if not isinstance(value, dict):
        return value
    if value.keys() == {BYTES}:
        return base64.b64decode(value[BYTES])
    if value.keys() == {UNKEPT}:
        return Unkept(value[UNKEPT])
    return {key: revived(item) for key, item in value.items()}


def survives(value: object) -> bool:
    """Report a value that comes back from the journal as it was, but for a tuple as a list."""
    if type(value) in (list, tuple) and isinstance(value, Sequence):
        return all(survives(item) for item in value)
    if type(value) is dict:
        return all(type(key) is str and survives(item) for key, item in value.items())
    return type(value) in (type(None), bool, int, str, bytes) or type(value) is float and math.isfinite(value)


def record(value: object) -> Any:
    """Return what a before gave. A reverse writes that back, so it is kept whole or not at all."""
    result = plain(value, whole=True)
    if (size := len(encoded(result))) > MAX_VALUE:
        raise UnstitchError(
            f"the record has {size:,} bytes, and at most {MAX_VALUE:,} can be kept",
            "Have before return only the fields that the call changes.",
        )
    return result


def kept(value: object) -> Any:
    """Return a result as it is reported. The call has been made, so what does not fit is left out."""
    try:
        return within(plain(value), MAX_VALUE)
    except Exception:
        return {UNKEPT: f"a {type(value).__name__}"}


def within(value: Any, room: int) -> Any:
    """Return a value of a bounded size. A dict keeps its small fields, such as an id."""
    size = len(encoded(value))
    if size > room and isinstance(value, Mapping):
        value = {key: within(item, room // (2 * len(value))) for key, item in value.items()}
    return value if len(encoded(value)) <= room else {UNKEPT: f"a value of {size:,} bytes"}


def failure(error: BaseException) -> dict[str, Any]:
    """Return an exception as it is reported. The host judges by that whether the call may have acted."""
    causes = [error]
    for cause in causes:
        behind = [cause.__cause__ or cause.__context__, *getattr(cause, "exceptions", ())]
        causes += [other for other in behind if isinstance(other, BaseException) and other not in causes]
    return {
        "error": f"{type(error).__name__}: {error}"[:MAX_TEXT],
        "error_types": sorted({kind.__name__ for cause in causes for kind in type(cause).__mro__}),
        "error_status": max(status_of(cause) for cause in causes),
    }


def status_of(error: BaseException) -> int:
    """Return the HTTP status that an error carries, under the names that libraries give it, or 0."""
    holders = (error, getattr(error, "response", None))
    found = (getattr(holder, name, None) for holder in holders for name in ("status_code", "status", "http_status"))
    return next((status for status in found if isinstance(status, int) and 100 <= status < 600), 0)
