"""Runs DIALS's programs without starting Python for each, which is most of their time on a small sweep.

Run it with DIALS's own Python. Each line of standard input is a job, {"folder": ..., "steps": [[program, argument, ...], ...]},
and is answered by a line {"failed": program or null, "cpu": seconds}. Every step runs in a fork of this process, so none sees another's state.
"""

import importlib
import json
import os
import sys
import traceback

MODULES = {'import': 'dials_import'}
PROGRAMS = 'import find_spots index refine integrate symmetry scale merge'.split()
runs = {name: importlib.import_module(f'dials.command_line.{MODULES.get(name, name)}').run for name in PROGRAMS}


def run_step(folder: str, program: str, arguments: list[str]) -> tuple[bool, float]:
    """Whether the program succeeded, and its CPU seconds. What it prints goes to PROGRAM.txt in the folder."""
    child = os.fork()
    if child == 0:
        os.chdir(folder)
        log = os.open(f'{program}.txt', os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
        os.dup2(log, 1)
        os.dup2(log, 2)
        sys.argv = [f'dials.{program}', *arguments]
        status = 0
        try:
            runs[program](arguments)
        except SystemExit as stop:
            print(stop.code)
            status = 1 if stop.code else 0
        except Exception:
            traceback.print_exc()
            status = 1
        sys.stdout.flush()
        os._exit(status)
    _, status, usage = os.wait4(child, 0)
    return status == 0, usage.ru_utime + usage.ru_stime


for line in sys.stdin:
    job = json.loads(line)
    failed, total = None, 0.0
    for program, *arguments in job['steps']:
        succeeded, seconds = run_step(job['folder'], program, arguments)
        total += seconds
        if not succeeded:
            failed = program
            break
    print(json.dumps({'failed': failed, 'cpu': total}), flush=True)
