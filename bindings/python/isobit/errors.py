"""What isobit raises, and what it warns with."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._run import Run


class IsobitError(Exception):
    """Any failure of isobit. One that is of no subclass is a fault in isobit itself."""


class InputError(IsobitError, ValueError):
    """Bad options or input. The message names the file, the place and the cause."""


class AnalysisError(IsobitError):
    """The analysis reached no trustworthy answer. `run` holds what it found, if it ran to its end."""

    run: "Run[Any] | None" = None


class BackendError(IsobitError):
    """Node.js or a backend is missing, or has died."""


class IsobitWarning(UserWarning):
    """Something about a run that its user should check."""
