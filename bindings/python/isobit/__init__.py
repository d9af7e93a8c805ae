"""Analysis of experimental data, with the same bits on WebAssembly and CUDA.

Each command of the command line is a function here, and each of its flags a keyword:

    run = isobit.fit(data={"x": x}, pdf="gaussian(x, mean, 1)", range={"x": (-10, 10)}, param={"mean": (0, -5, 5)})
    run.result["parameters"]["mean"]["value"]

The work is done by one `isobit serve` process, which starts at the first call and needs Node.js.
"""

from . import mcvine as mcvine
from . import results as results
from ._likelihood import Likelihood as Likelihood
from ._run import Run as Run
from ._server import shutdown as shutdown
from .commands import *  # noqa: F403
from .commands import __version__ as __version__
from .errors import AnalysisError as AnalysisError
from .errors import BackendError as BackendError
from .errors import InputError as InputError
from .errors import IsobitError as IsobitError
from .errors import IsobitWarning as IsobitWarning
