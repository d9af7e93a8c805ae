"""A model that stays loaded, for another library's minimiser or sampler."""

import itertools
import math
import struct
import uuid
import weakref
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._inputs import Inputs, Option
from ._jobs import submit
from ._server import Server, server
from .errors import InputError

Point = Sequence[float]

#: The tokens of models that were collected as garbage. That can happen in the middle of a request, so they wait here.
_abandoned: list[str] = []


def _unload(host: Server, token: str) -> None:
    if (number := host.models.pop(token, None)) is not None and host.is_running:
        host.request({"op": "unload", "loaded": number})


class Likelihood:
    """A negative log-likelihood and its gradient, with the data loaded and the model compiled.

    It is a cost function for iminuit, as in `Minuit(nll, **nll.start)`, and `log_prob` is one for emcee. Parameters are
    given in the order of `names`, one by one or as an array, or else by name. Where they make no model, or lie outside
    their limits, the value is infinite.

    Attributes:
        names: The free parameters.
        start: Their starting values.
        limits: Their lower and upper limits.
    """

    #: Tells iminuit that a rise of a half is one standard error.
    errordef = 0.5

    def __init__(self, model: str, keywords: Mapping[str, Any], known: Mapping[str, Option]) -> None:
        self._model, self._known, self._inputs = model, known, Inputs(keywords, known)
        self._cwd = str(Path.cwd())
        self._token = uuid.uuid4().hex
        self._is_closed = False
        self._latest: tuple[Point, Point] = ((), ())
        self._host: Server | None = None
        parameters = self._load(keywords["quiet"])
        self.names: tuple[str, ...] = tuple(each["name"] for each in parameters)
        self.start: dict[str, float] = {each["name"]: float(each["start"]) for each in parameters}
        self.limits = {each["name"]: (float(each["low"]), float(each["high"])) for each in parameters}
        # iminuit takes the names and the limits from this.
        self._parameters = dict(self.limits)
        weakref.finalize(self, _abandoned.append, self._token)

    def __call__(self, /, *values: ArrayLike, **named: float) -> float:
        """The negative log-likelihood. A parameter that is not named has its starting value."""
        return self._evaluate_one(self._point(values, named))[0]

    def grad(self, /, *values: ArrayLike, **named: float) -> NDArray[np.float64]:
        """The gradient of the negative log-likelihood. At the point of the last call, it costs nothing."""
        return np.array(self._evaluate_one(self._point(values, named))[1:])

    def log_prob(self, points: ArrayLike) -> Any:
        """The logarithm of the likelihood at a point, or at each row of points, as emcee's `vectorize=True` asks."""
        array = np.asarray(points, dtype=np.float64)
        if array.ndim < 2:
            return -self(array)
        return np.array([-row[0] for row in self._evaluate(array.tolist())])

    def close(self) -> None:
        """Frees the data on the backend."""
        self._is_closed = True
        if self._host is not None:
            _unload(self._host, self._token)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        """A copy in another process, as in a pool of workers, loads the model there once."""
        return {**self.__dict__, "_host": None}

    def __repr__(self) -> str:
        return f"<isobit {self._model} of {', '.join(self.names)}>"

    def _load(self, quiet: bool) -> list[dict[str, Any]]:
        self._host = host = server()
        while _abandoned:
            _unload(host, _abandoned.pop())
        reply = submit(host, {"op": "load", "model": self._model, "cwd": self._cwd}, self._inputs, self._known, quiet)
        host.models[self._token] = reply["id"]
        return list(reply["done"]["parameters"])

    def _point(self, values: tuple[Any, ...], named: Mapping[str, float]) -> Point:
        if values and named:
            raise InputError("give the parameters in order or by name, not both")
        if unknown := named and named.keys() - self.start.keys():
            raise InputError(f"{min(unknown)} is not a free parameter; those are {', '.join(self.names)}")
        if len(values) == 1 and hasattr(values[0], "__iter__"):
            values = np.ravel(values[0]).tolist()
        return tuple(map(float, values or {**self.start, **named}.values()))

    def _is_inside(self, point: Point) -> bool:
        if len(point) != len(self.names):
            raise InputError(f"a point has {len(self.names)} values ({', '.join(self.names)}), not {len(point)}")
        return all(low <= value <= high for value, (low, high) in zip(point, self.limits.values(), strict=True))

    def _evaluate_one(self, point: Point) -> Point:
        """A minimiser asks for the value and the gradient in turn, and one evaluation gives both."""
        latest, row = self._latest
        if point != latest or self._is_closed:
            (row,) = self._evaluate([point])
            self._latest = (point, row)
        return row

    def _evaluate(self, points: Sequence[Point]) -> list[Point]:
        """For each point, the value and then the gradient. On so few numbers, NumPy would treble a call's cost."""
        if self._is_closed:
            raise InputError("the likelihood is closed")
        are_inside = [self._is_inside(point) for point in points]
        width = len(self.names)
        wanted = b"".join(struct.pack(f"<{width}d", *point) for point in itertools.compress(points, are_inside))
        answers = struct.iter_unpack(f"<{1 + width}d", self._request(wanted))
        no_model = (math.inf, *[math.nan] * width)
        rows = [next(answers) if is_inside else no_model for is_inside in are_inside]
        return [row if math.isfinite(row[0]) else no_model for row in rows]

    def _request(self, points: bytes) -> bytes:
        # The server is a new one after `shutdown`, after a job that had to be killed, and in a forked process.
        host = server()
        if self._token not in host.models:
            self._load(quiet=True)
        reply = host.request({"op": "evaluate", "loaded": host.models[self._token], "points": points})
        return bytes(reply["done"]["values"])
