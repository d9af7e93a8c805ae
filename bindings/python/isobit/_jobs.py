"""Runs a job on the server, with its progress, warnings and errors in Python's own forms."""

import logging
import os
import re
import sys
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ._inputs import Inputs, Option
from ._run import Run
from ._server import Message, Server, server
from .errors import AnalysisError, IsobitError, IsobitWarning

#: A job that is done sooner shows no bar.
BAR_DELAY_SECONDS = 0.5

log = logging.getLogger("isobit")


def in_keywords(message: str, known: Mapping[str, Option]) -> str:
    """Names the command line's flags as the keywords that they are here."""

    def keyword_of(flag: re.Match[str]) -> str:
        keyword = flag[1].replace("-", "_")
        return f"`{keyword}`" if keyword in known else flag[0]

    return re.sub(r"(?<![\w-])--([a-z][a-z\d-]*)", keyword_of, message)


def _depth_of_caller() -> int:
    """The `stacklevel` that lays a warning at the user's own line."""
    frame, depth = sys._getframe(1), 1
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame, depth = frame.f_back, depth + 1
    return depth


def _new_bar() -> Any:
    with warnings.catch_warnings():
        # Without ipywidgets, tqdm warns in a notebook, and then draws a good bar as text.
        warnings.simplefilter("ignore")
        from tqdm.auto import tqdm
    shape = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}"
    return tqdm(total=1, leave=False, delay=BAR_DELAY_SECONDS, miniters=0, bar_format=shape)


def submit(to: Server, request: Message, inputs: Inputs, known: Mapping[str, Option], quiet: bool) -> Message:
    """Sends a job, which finds the working folder and the environment as they are now. Gives its last reply."""
    bar = None if quiet else _new_bar()

    def listen(reply: Message) -> None:
        if "warning" in reply:
            warnings.warn(in_keywords(reply["warning"], known), IsobitWarning, stacklevel=_depth_of_caller())
        elif "note" in reply:
            log.info("%s", reply["note"])
        elif bar is not None:
            progress = reply["progress"]
            bar.set_description_str(progress["stage"], refresh=False)
            bar.update(min(1, progress["done"] / (progress["total"] or 1)) - bar.n)

    environment = {name: value for name, value in os.environ.items() if (name + value).isprintable()}
    job = {"options": inputs.options, "files": inputs.files, "cwd": str(Path.cwd()), "env": environment}
    try:
        return to.request({**job, **request}, listen)
    except IsobitError as error:
        raise type(error)(in_keywords(str(error), known)) from None
    finally:
        if bar is not None:
            bar.close()


def run_command(command: str, keywords: Mapping[str, Any], known: Mapping[str, Option]) -> Run[Any]:
    """What each generated function does with its arguments."""
    inputs = Inputs(keywords, known)
    outcome = submit(server(), {"op": "run", "command": command}, inputs, known, keywords["quiet"])["done"]
    failure = outcome["failure"] and in_keywords(outcome["failure"], known)
    run = Run(command, outcome["result"], outcome["summary"], failure, outcome["record"], outcome["files"])
    if failure and keywords["check"]:
        error = AnalysisError(failure)
        error.run = run
        raise error
    return run
