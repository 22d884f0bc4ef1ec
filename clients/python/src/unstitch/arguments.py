"""Which of a function's arguments are a call's own, and which the program or its framework supplies."""

import inspect
import re
from collections.abc import Callable
from typing import Any

from .errors import UnstitchError
from .values import plain, survives

# The names under which frameworks hand a tool their own context.
CONTEXT = re.compile(r"\b(RunContext|RunContextWrapper|ToolContext|ToolRuntime|RunnableConfig|Injected\w+)\b")


def supplied_names(signature: inspect.Signature) -> set[str]:
    """Return the arguments that are not the model's. They may hold secrets, and differ between like calls."""
    names = {name for name, parameter in signature.parameters.items() if CONTEXT.search(str(parameter.annotation))}
    return names | {"self", "cls"}.intersection(list(signature.parameters)[:1])


def is_context(value: object) -> bool:
    return any(CONTEXT.fullmatch(kind.__name__) for kind in type(value).__mro__)


def check_can_wait(name: str, function: Callable[..., Any]) -> None:
    """Raise if a function could not be called later, from the journal alone."""
    signature = inspect.signature(function)
    supplied = supplied_names(signature)
    for parameter in signature.parameters.values():
        if parameter.name in supplied or parameter.kind in (parameter.POSITIONAL_ONLY, parameter.VAR_POSITIONAL):
            raise UnstitchError(
                f"{name} is held, and its argument {parameter.name} could not be given to it later",
                "Hold a function that takes only the model's arguments, by name.",
            )


def own_arguments(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any], *, held: bool
) -> dict[str, Any]:
    """Return a call's arguments by name, as the journal keeps them."""
    signature = inspect.signature(function)
    bound = signature.bind(*args, **kwargs)
    bound.apply_defaults()
    supplied = supplied_names(signature)
    own: dict[str, Any] = {}
    for name, value in bound.arguments.items():
        parameter = signature.parameters[name]
        if held and not survives(value) and value is not parameter.default:
            raise UnstitchError(
                f"the call is held, and its argument {name} cannot be kept as it is until then",
                "Give it only text, numbers, bytes, lists and dicts.",
            )
        if parameter.kind is parameter.VAR_KEYWORD:
            own |= {key: plain(item) for key, item in value.items() if not is_context(item)}
        elif name not in supplied and not is_context(value) and (not held or survives(value)):
            own[name] = plain(value)
    return own
