"""Undo for an agent that keeps its own loop, model and tools. Every rule is the host's."""

from .client import Unstitch
from .errors import Refused, Unreachable, UnstitchError
from .tools import idempotency_key
from .turn import Turn

__all__ = ["Refused", "Turn", "Unreachable", "Unstitch", "UnstitchError", "idempotency_key"]
