"""Neutron instruments, built as the scripts of mcvine.acc build them.

The components have mcvine.acc's names, parameters and defaults, and become those of `isobit.trace`:

    from isobit import mcvine
    from isobit.mcvine import Guide, PosDiv_monitor, Source_simple

Lengths are in metres, angles in degrees, energies in meV and wavelengths in ångströms. The beam runs along z.
"""

import inspect
import os
import re
import runpy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._run import Run
from .commands import trace
from .errors import InputError
from .results import TraceResult


class Component:
    """Any component of `isobit.trace`, with McStas's parameters: `Component("DiskChopper", "chopper", nu=60, …)`."""

    def __init__(self, type: str, name: str, /, **parameters: Any) -> None:
        self.type = type
        self.name = name
        self.parameters = parameters

    @property
    def identifier(self) -> str:
        """Its name in results and files, which has only letters, digits and underscores."""
        return re.sub(r"\W|^(?=\d)", "_", self.name, flags=re.ASCII)


class Instrument:
    """Components in the order that a neutron meets them. `isobit.trace` takes it in place of a file."""

    def __init__(self, name: str = "instrument") -> None:
        self.name = name
        self.components: list[Component] = []
        self._places: list[dict[str, Any]] = []

    def append(
        self,
        component: Component,
        position: Sequence[float] = (0, 0, 0),
        orientation: Sequence[float] = (0, 0, 0),
        relativeTo: Component | str | None = None,
    ) -> None:
        """Adds a component, turned about x, then the new y, then the new z, in the frame of `relativeTo`."""
        place: dict[str, Any] = {"at": position}
        if np.any(orientation):
            place["rotated"] = orientation
        if relativeTo is not None:
            place["relative"] = self._earlier(relativeTo).identifier
        self.components.append(component)
        self._places.append(place)

    def describe(self) -> dict[str, Any]:
        """The instrument as the plain values that run.json records."""
        components = [
            {"name": component.identifier, "type": component.type, "parameters": component.parameters, **place}
            for component, place in zip(self.components, self._places, strict=True)
        ]
        return {"name": self.name, "components": components}

    def _earlier(self, wanted: Component | str) -> Component:
        for component in reversed(self.components):
            if wanted in (component, component.name, "previous"):
                return component
        raise InputError(f"relativeTo: {getattr(wanted, 'name', wanted)} is not yet in the instrument")


def instrument(name: str = "instrument") -> Instrument:
    """An empty instrument."""
    return Instrument(name)


class Source_simple(Component):
    """A disc or a rectangle that shines on a target of `xw` by `yh` at `dist`. `flux` is in 1/(s·cm²·sr)."""

    def __init__(
        self,
        name: str,
        radius: float = 0.05,
        height: float = 0,
        width: float = 0,
        dist: float = 10,
        xw: float = 0.1,
        yh: float = 0.1,
        E0: float = 60,
        dE: float = 10,
        Lambda0: float = 0,
        dLambda: float = 0,
        flux: float = 1,
        gauss: bool = False,
        N: float = 1,
    ) -> None:
        if radius and (width or height):
            raise InputError(f"{name}: give radius, or else radius=0 with width and height")
        if not flux > 0 or not N > 0:
            raise InputError(f"{name}: flux and N must be above 0")
        band = {"lambda0": Lambda0, "dlambda": dLambda} if Lambda0 else {"E0": E0, "dE": dE}
        # MCViNE's flux is that of the whole band, and McStas's that of one ångström or meV of it.
        band_width = 2 * (dLambda if Lambda0 else dE) or 1
        face = {"radius": radius, "xwidth": width, "yheight": height}
        target = {"dist": dist, "focus_xw": xw, "focus_yh": yh}
        super().__init__("Source_simple", name, **face, **target, **band, flux=flux / N / band_width, gauss=int(gauss))


class Arm(Component):
    """A frame for other components to be placed in."""

    def __init__(self, name: str) -> None:
        super().__init__("Arm", name)


class Guide(Component):
    """A supermirror guide of length `l`, from an entrance of `w1` by `h1` to an exit of `w2` by `h2`."""

    def __init__(
        self,
        name: str,
        w1: float,
        h1: float,
        w2: float,
        h2: float,
        l: float,  # noqa: E741
        R0: float = 0.99,
        Qc: float = 0.0219,
        alpha: float = 6.07,
        m: float = 2,
        W: float = 0.003,
    ) -> None:
        super().__init__("Guide", name, w1=w1, h1=h1, w2=w2, h2=h2, l=l, R0=R0, Qc=Qc, alpha=alpha, m=m, W=W)


class Guide_tapering(Component):
    """A guide whose segments are listed in a file, given as `option="file=NAME"`."""

    def __init__(self, name: str, option: str, l: float, mx: float, my: float, **coating: float) -> None:  # noqa: E741
        super().__init__("Guide_tapering", name, option=option, l=l, mx=mx, my=my, **coating)


def _rectangle(xmin: float, xmax: float, ymin: float, ymax: float, width: float, height: float) -> dict[str, float]:
    """A width or a height takes the place of its limits."""
    if width > 0:
        xmin, xmax = -width / 2, width / 2
    if height > 0:
        ymin, ymax = -height / 2, height / 2
    return {"xmin": xmin, "xmax": xmax, "ymin": ymin, "ymax": ymax}


class _Aperture(Component):
    def __init__(
        self,
        name: str,
        xmin: float = 0,
        xmax: float = 0,
        ymin: float = 0,
        ymax: float = 0,
        radius: float = 0,
        cut: float = 0,
        width: float = 0,
        height: float = 0,
    ) -> None:
        if cut:
            raise InputError(f"{name}: a cut on the neutrons' weights is not supported")
        shape = {"radius": radius} if radius else _rectangle(xmin, xmax, ymin, ymax, width, height)
        if not any(shape.values()):
            raise InputError(f"{name}: give radius, or width and height, or the limits")
        super().__init__(self._TYPE, name, **shape)

    _TYPE: str


class Slit(_Aperture):
    """Lets neutrons through a circle or a rectangle."""

    _TYPE = "Slit"


class Beamstop(_Aperture):
    """Absorbs the neutrons in a circle or a rectangle."""

    _TYPE = "Beamstop"


class SampleAssemblyFromXml(Component):
    """The sample that a sampleassembly.xml describes."""

    def __init__(self, name: str, xml: str | os.PathLike[str], multiple_scattering: bool = False) -> None:
        super().__init__("Sample_assembly", name, filename=xml, multiple_scattering=int(multiple_scattering))


@dataclass(frozen=True)
class Histogram:
    """A monitor's bins, indexed by its axes in their order."""

    #: The bins' centres along each axis.
    axes: dict[str, NDArray[np.float64]]
    #: The intensity in neutrons a second, the square of its error, and the number of rays.
    I: NDArray[np.float64]  # noqa: E741
    E2: NDArray[np.float64]
    N: NDArray[np.int64]


class Monitor(Component):
    """A component that counts neutrons, and lets all of them go on."""

    def __init__(self, type: str, name: str, filename: str, axes: dict[str, tuple[int, float]], /, **rest: Any) -> None:
        """`axes` has MCViNE's name for each, its bins, and the size of McStas's unit in MCViNE's."""
        # The table is McStas's text, not HDF5.
        table = {"filename": f"{Path(filename).stem}.dat"} if filename else {}
        super().__init__(type, name, restore_neutron=1, **table, **rest)
        self._axes = axes
        self._run: Run[TraceResult] | None = None

    def getHistogram(self, run: Run[TraceResult] | None = None) -> Histogram:
        """What it counted in `run`, or else in the last `mcvine.run` of its instrument."""
        run = run or self._run
        if run is None:
            raise InputError(f"{self.name} has not been run")
        shape = [int(bins) for bins, _ in self._axes.values()]
        columns = run.table(f"{self.identifier}.csv").values()
        *centres, intensity, error, count = (column.reshape(shape, order="F") for column in columns)
        axes = {
            name: np.unique(values) * float(unit)
            for (name, (_, unit)), values in zip(self._axes.items(), centres, strict=True)
        }
        return Histogram(axes, intensity.astype(np.float64), np.square(error, dtype=np.float64), count)


class PosDiv_monitor(Monitor):
    """Counts by horizontal position `x` and divergence `div`."""

    def __init__(
        self,
        name: str,
        xmin: float = 0,
        xmax: float = 0,
        ymin: float = 0,
        ymax: float = 0,
        xwidth: float = 0,
        yheight: float = 0,
        maxdiv: float = 2,
        npos: int = 20,
        ndiv: int = 20,
        filename: str = "",
    ) -> None:
        face = _rectangle(xmin, xmax, ymin, ymax, xwidth, yheight)
        axes = {"x": (npos, 1.0), "div": (ndiv, 1.0)}
        super().__init__("DivPos_monitor", name, filename, axes, **face, maxdiv=maxdiv, nb=npos, ndiv=ndiv)


class PSD_monitor(Monitor):
    """Counts by position, `x` and `y`."""

    def __init__(
        self,
        name: str,
        xmin: float = 0,
        xmax: float = 0,
        ymin: float = 0,
        ymax: float = 0,
        xwidth: float = 0,
        yheight: float = 0,
        nx: int = 100,
        ny: int = 100,
        filename: str = "",
    ) -> None:
        face = _rectangle(xmin, xmax, ymin, ymax, xwidth, yheight)
        centimetre = 0.01
        axes = {"x": (nx, centimetre), "y": (ny, centimetre)}
        super().__init__("PSD_monitor", name, filename, axes, **face, nx=nx, ny=ny)


class Wavelength_monitor(Monitor):
    """Counts by `wavelength`."""

    def __init__(
        self,
        name: str,
        xmin: float = 0,
        xmax: float = 0,
        ymin: float = 0,
        ymax: float = 0,
        xwidth: float = 0,
        yheight: float = 0,
        Lmin: float = 0,
        Lmax: float = 10,
        nchan: int = 200,
        filename: str = "",
    ) -> None:
        face = _rectangle(xmin, xmax, ymin, ymax, xwidth, yheight)
        super().__init__(
            "L_monitor", name, filename, {"wavelength": (nchan, 1)}, **face, Lmin=Lmin, Lmax=Lmax, nL=nchan
        )


class PSD_monitor_4Pi(Monitor):
    """Counts on a sphere, by longitude `phi` and latitude `theta` in radians."""

    def __init__(self, name: str, radius: float = 1, nphi: int = 90, ntheta: int = 90, filename: str = "") -> None:
        degree = np.pi / 180
        axes = {"phi": (nphi, degree), "theta": (ntheta, degree)}
        super().__init__("PSD_monitor_4PI", name, filename, axes, radius=radius, nx=nphi, ny=ntheta)


class IQE_monitor(Monitor):
    """Counts a powder's scattering by `Q` and `E`, against a beam of energy `Ei`, divided by each bin's acceptance."""

    def __init__(
        self,
        name: str,
        Ei: float = 60,
        Qmin: float = 0,
        Qmax: float = 10,
        nQ: int = 100,
        Emin: float = -45,
        Emax: float = 45,
        nE: int = 90,
        max_angle_in_plane: float = 120,
        min_angle_in_plane: float = 0,
        max_angle_out_of_plane: float = 30,
        min_angle_out_of_plane: float = -30,
        filename: str = "",
    ) -> None:
        bins = {"Qmin": Qmin, "Qmax": Qmax, "nQ": nQ, "Emin": Emin, "Emax": Emax, "nE": nE}
        coverage = {
            "min_angle_in_plane": min_angle_in_plane,
            "max_angle_in_plane": max_angle_in_plane,
            "min_angle_out_of_plane": min_angle_out_of_plane,
            "max_angle_out_of_plane": max_angle_out_of_plane,
        }
        super().__init__("IQE_monitor", name, filename, {"Q": (nQ, 1), "E": (nE, 1)}, Ei=Ei, **bins, **coverage)


Script = str | os.PathLike[str] | Callable[..., Instrument] | Instrument

#: mcvine.acc's keywords for its launches and its folder, which have no meaning here.
_IGNORED = ("ntotalthreads", "threads_per_block", "overwrite_datafiles")


def _instrument_in(path: str | os.PathLike[str]) -> Any:
    defined = runpy.run_path(os.fspath(path))
    if "instrument" not in defined:
        raise InputError(f'{path}: it defines no "instrument"')
    return defined["instrument"]


def run(
    script: Script, workdir: str | os.PathLike[str] | None = None, ncount: float | None = None, **keywords: Any
) -> Run[TraceResult]:
    """Traces `ncount` neutrons, as mcvine.acc's `run_script.run` does.

    `script` is an instrument, a function that returns one, or a Python file that defines either as `instrument`. The
    function gets the keywords that it has parameters for, and `isobit.trace` the others, such as `seed` and `backend`.
    """
    built = _instrument_in(script) if isinstance(script, str | os.PathLike) else script
    keywords = {name: value for name, value in keywords.items() if name not in _IGNORED}
    if callable(built):
        wanted = inspect.signature(built).parameters.keys() & keywords.keys()
        built = built(**{name: keywords.pop(name) for name in wanted})
    if not isinstance(built, Instrument):
        raise InputError(f"the instrument is a {type(built).__name__}: make it with isobit.mcvine.instrument()")
    traced = trace(built, rays=None if ncount is None else int(ncount), out=workdir, **keywords)
    for component in built.components:
        if isinstance(component, Monitor):
            component._run = traced
    return traced
