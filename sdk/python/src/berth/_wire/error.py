from typing import Any


class BerthError(Exception):
    """Every failure of Berth's own. A command that exits with a non-zero code is not one.

    Each code has a subclass. A code that is newer than this SDK comes as a plain BerthError.
    """

    code = "unknown"
    """Stable, as messages are not."""

    def __init__(
        self,
        message: str,
        *,
        hint: str,
        field: str | None = None,
        status: int | None = None,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint
        """What to do next."""
        self.field = field
        """The argument at fault, as a path: `memory`, `env.PATH`."""
        self.status = status
        """The HTTP status, if a server answered."""
        self.retry_after = retry_after
        """Seconds that the server asked the client to wait."""

    def __init_subclass__(cls) -> None:
        # A traceback shows the name to import.
        if cls.__module__.startswith("berth."):
            cls.__module__ = "berth"

    def __str__(self) -> str:
        return f"{self.message}\nhint: {self.hint}"

    # So that it survives the trip from a worker process.
    def __reduce__(self) -> tuple[Any, ...]:
        return Exception.__new__, (type(self), *self.args), self.__dict__
