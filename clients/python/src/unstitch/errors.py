"""The errors that this package raises."""


class UnstitchError(Exception):
    """The host has refused a request, or something cannot be done safely."""

    def __init__(self, message: str, hint: str = "", code: str = "") -> None:
        super().__init__(f"{message}. {hint}" if hint else message)
        self.code = code


class Unreachable(UnstitchError):
    """The host did not answer, so what needed its word was not done."""


class Refused(UnstitchError):
    """A guard or a person has refused a tool call, which was not made. Tell the model why."""
