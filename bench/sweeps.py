"""`isobit process` beside DIALS, both with their defaults, on random sweeps whose true intensities are known.

    python bench/sweeps.py FIRST LAST FOLDER [--dials PYTHON] [--only-dials]

The sweeps of seeds FIRST to LAST come from the campaign of ../shared/trials/images, and are scored by its script. FOLDER keeps
the frames and DIALS's results, so a second run repeats only isobit. It needs numpy and gemmi, and fails unless isobit is right
at least as often as DIALS, is never wrong, and has the lower median R.
"""

import argparse
import contextlib
import functools
import io
import json
import os
import resource
import runpy
import shutil
import statistics
import subprocess
import sys
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gemmi
import numpy as np

ROOT = Path(__file__).resolve().parent.parent
TRIALS = ROOT.parent / 'shared/trials/images'
ISOBIT = ['node', str(ROOT / json.loads((ROOT / 'package.json').read_text())['bin']['isobit'])]
# A right answer has the primitive cell's volume to this share, reaches these angstroms, and correlates so in the inner half.
SAME_VOLUME = 0.05
LEAST_RESOLUTION = 2.4
LEAST_CC = 0.95
# In the rows of the trials' score.
CC_COLUMN = 1
R_COLUMN = 2
# The reports are left out; they change no result.
DIALS_STEPS = [
    ['import', 'template=../frames/x_####.cbf'],
    ['find_spots', 'imported.expt', 'nproc=1'],
    ['index', 'imported.expt', 'strong.refl'],
    ['refine', 'indexed.expt', 'indexed.refl'],
    ['integrate', 'refined.expt', 'refined.refl', 'nproc=1'],
    ['symmetry', 'integrated.expt', 'integrated.refl', 'output.html=None'],
    ['scale', 'symmetrized.expt', 'symmetrized.refl', 'nproc=1', 'output.html=None'],
    ['merge', 'scaled.expt', 'scaled.refl', 'output.html=None'],
]


@dataclass
class Outcome:
    """What a program made of a sweep. `merged` is None if it stopped with an error."""

    merged: Path | None
    cpu: float


def make_sweep(seed: int, folder: Path) -> str:
    """Puts the seed's frames and truth into the folder, and returns the simulator's settings."""
    settings = folder / 'settings.txt'
    if not settings.exists():
        folder.mkdir(parents=True, exist_ok=True)
        # The campaign runs `COMMAND process SWEEP`. This command keeps the sweep in place of processing it.
        keep = ['sh', '-c', 'mv "$2" "$0/frames" && mv "$2.truth.npz" "$0/truth.npz"; exit 1', str(folder)]
        printed = subprocess.check_output([sys.executable, '-B', TRIALS / 'campaign.py', str(seed), str(seed), *keep], text=True)
        settings.write_text(printed.removeprefix('refused').split('|')[0].strip())
    return settings.read_text()


def run_dials(worker: subprocess.Popen[str], folder: Path) -> None:
    assert worker.stdin and worker.stdout
    (folder / 'dials').mkdir(exist_ok=True)
    print(json.dumps({'folder': str(folder / 'dials'), 'steps': DIALS_STEPS}), file=worker.stdin, flush=True)
    answer = json.loads(worker.stdout.readline())
    for bulky in (folder / 'dials').glob('*.refl'):
        bulky.unlink()
    (folder / 'dials.json').write_text(json.dumps(answer))


def dials_outcome(folder: Path) -> Outcome:
    answer = json.loads((folder / 'dials.json').read_text())
    return Outcome(None if answer['failed'] else folder / 'dials/merged.mtz', answer['cpu'])


def run_isobit(folder: Path) -> Outcome:
    out = folder / 'isobit'
    shutil.rmtree(out, ignore_errors=True)
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run([*ISOBIT, 'process', folder / 'frames', '--out', out, '--threads', '1'], capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return Outcome(None if done.returncode else out / 'merged.mtz', cpu)


@functools.cache
def score(folder: Path, merged: Path) -> dict[str, Any] | None:
    """What the trials' script works out, by its names for it; None if the cell is not the true one.

    `rows` has a row for each of eight shells, and `x` the true intensity of each reflection that has a measured one.
    """
    sys.argv = ['score.py', str(folder / 'truth.npz'), str(merged)]
    try:
        with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings(action='ignore'):
            return runpy.run_path(str(TRIALS / 'score.py'))
    except SystemExit:
        return None


def by_shell(folder: Path, merged: Path, column: int) -> list[float]:
    scored = score(folder, merged)
    return list(scored['rows'][:, column]) if scored else []


def primitive_volume(cell: gemmi.UnitCell, group: gemmi.SpaceGroup) -> float:
    return cell.volume / len(group.operations().cen_ops)


def verdict(folder: Path, merged: Path | None) -> str:
    """The campaign's own rule: right, refused, or wrong with the reason."""
    if merged is None:
        return 'refused'
    if not merged.exists():
        return 'wrong: nothing merged'
    truth = np.load(folder / 'truth.npz')
    group = gemmi.SpaceGroup(str(truth['group']))
    mtz = gemmi.read_mtz_file(str(merged))
    volumes = primitive_volume(mtz.cell, mtz.spacegroup) / primitive_volume(gemmi.UnitCell(*truth['cell']), group)
    if abs(volumes - 1) >= SAME_VOLUME:
        return 'wrong: another cell'
    if mtz.spacegroup.laue_str() != group.laue_str():
        return f'wrong: {mtz.spacegroup.short_name()}'
    if mtz.resolution_high() >= LEAST_RESOLUTION:
        return f'wrong: {mtz.resolution_high():.1f} Å'
    cc = min(by_shell(folder, merged, CC_COLUMN)[:4], default=0)
    return 'right' if cc > LEAST_CC else f'wrong: CC {cc:.2f}'


def r_factors(folder: Path, files: list[Path]) -> list[float]:
    """Each file's R against the truth, as the mean of eight shells, over the reflections that all the files have."""
    # The files may be on different axes, but a reflection's true intensity is a random number, which names it.
    scored = [score(folder, path) for path in files]
    names = [own['x'].astype(np.float32) for own in scored if own]
    common = functools.reduce(np.intersect1d, names)
    factors = []
    for path, own in zip(files, names, strict=True):
        mtz = gemmi.read_mtz_file(str(path))
        measured = mtz.array[np.isfinite(mtz.column_with_label('IMEAN').array)]
        mtz.set_data(measured[np.isin(own, common)])
        cut = folder / f'common-{path.parent.name}.mtz'
        mtz.write_to_file(str(cut))
        factors.append(statistics.mean(by_shell(folder, cut, R_COLUMN)))
    return factors


def troubles_of(settings: str) -> str:
    constant = ('cell=', 'seed=', 'dmin=', 'distance=')
    return ' '.join(word.removeprefix('group=') for word in settings.split() if not word.startswith(constant))


def compare(folders: dict[int, Path]) -> bool:
    """Prints a row for each sweep and the totals. True if isobit meets its targets."""
    print('| Seed | Sweep | isobit | DIALS | R, isobit | R, DIALS | CPU s, isobit | CPU s, DIALS |\n' + '|---' * 8 + '|')
    words, factors, whole, seconds = [], [], [], []
    for seed, folder in folders.items():
        outcomes = [run_isobit(folder), dials_outcome(folder)]
        words.append([verdict(folder, outcome.merged) for outcome in outcomes])
        seconds.append([outcome.cpu for outcome in outcomes])
        shown = ['', '']
        if words[-1] == ['right', 'right']:
            factors.append(r_factors(folder, [outcome.merged for outcome in outcomes if outcome.merged]))
            shown = [f'{r:.4f}' for r in factors[-1]]
            whole.append([statistics.mean(by_shell(folder, o.merged, R_COLUMN)) for o in outcomes if o.merged])
        cells = [str(seed), troubles_of(make_sweep(seed, folder)), *words[-1], *shown, *(f'{s:.1f}' for s in seconds[-1])]
        print(f'| {" | ".join(cells)} |', flush=True)

    def count(side: int, word: str) -> int:
        return sum(pair[side].startswith(word) for pair in words)

    medians = [statistics.median(pair[side] for pair in factors) for side in (0, 1)]
    for side, name in enumerate(('isobit', 'DIALS')):
        tally = ', '.join(f'{count(side, word)} {word}' for word in ('right', 'refused', 'wrong'))
        of_all, cpu = (statistics.median(pair[side] for pair in pairs) for pairs in (whole, seconds))
        print(f'{name}: {tally}; median R {medians[side]:.4f}, and {of_all:.4f} over all its reflections; median CPU {cpu:.1f} s')
    print(f'isobit has the lower R on {sum(ours < theirs for ours, theirs in factors)} of the {len(factors)} sweeps that both get right')
    return count(0, 'right') >= count(1, 'right') and count(0, 'wrong') == 0 and medians[0] < medians[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('first', type=int)
    parser.add_argument('last', type=int)
    parser.add_argument('folder', type=Path)
    parser.add_argument('--dials', default='dials.python', help="DIALS's Python")
    parser.add_argument('--only-dials', action='store_true', help='make the sweeps and run DIALS, for a comparison later')
    options = parser.parse_args()
    folders = {seed: options.folder.resolve() / str(seed) for seed in range(options.first, options.last + 1)}
    pending = {seed: folder for seed, folder in folders.items() if not (folder / 'dials.json').exists()}
    if pending:
        command = [options.dials, '-B', ROOT / 'bench/support/dials_steps.py']
        one_thread = {**os.environ, 'OMP_NUM_THREADS': '1', 'OPENBLAS_NUM_THREADS': '1'}
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=one_thread) as worker:
            for seed, folder in pending.items():
                make_sweep(seed, folder)
                run_dials(worker, folder)
    if not options.only_dials:
        sys.exit(0 if compare(folders) else 1)


main()
