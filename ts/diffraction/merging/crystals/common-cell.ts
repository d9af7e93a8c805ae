// Brings the files of many crystals onto one set of axes, by their cells alone.
import { InputError } from '../../../base/errors.js';
import { baseName } from '../../../base/source.js';
import { sameMatrix } from '../../../crystal/point-group.js';
import { changeCell } from '../../../crystal/unit-cell.js';
import { IDENTITY, type Mat3 } from '../../../numeric/vec3.js';
import type { Crystal } from '../dataset.js';
import { reindexInput, type Input } from '../observations.js';
import { Lattice, cellDistance } from '../symmetry/lattice.js';
import { CELL_TOLERANCE } from '../symmetry/reference.js';
import { cellText } from '../symmetry/symmetry.js';

type Form = Pick<Input, 'cell' | 'group'>;

/** What takes an input's indices to those of a form, if its cell is that one in any setting. Its own axes are tried first. */
export function changeTo(form: Form, input: Form): Mat3 | undefined {
  if (input.group.centring === form.group.centring && cellDistance(input.cell, form.cell) <= CELL_TOLERANCE)
    return IDENTITY;
  return new Lattice({ ...input, keepAxes: true }, 0).settingsNear(form.group, form.cell, CELL_TOLERANCE)[0]?.change;
}

/** The first of the inputs whose form most of them have, or of those with the form that is `wanted`. */
function leaderOf(inputs: readonly Input[], wanted?: Form): Input {
  const forms: Input[][] = [];
  for (const input of inputs) {
    const form = forms.find(([first]) => changeTo(first, input));
    if (form) form.push(input);
    else forms.push([input]);
  }
  const commonest = forms.reduce((most, form) => (form.length > most.length ? form : most));
  const chosen = forms.find(([first]) => wanted && changeTo(wanted, first));
  if (chosen || commonest.length > 1) return (chosen ?? commonest)[0];
  const described = ({ name, cell, group }: Input): string =>
    `${baseName(name)} (${cellText(cell)}, ${group.centring})`;
  throw new InputError(`the cell of ${described(inputs[1])} is not that of ${described(inputs[0])} in any setting`);
}

/** Files of one name, as each crystal's folder has, are told apart by their folders. */
function namesOf(inputs: readonly Input[]): string[] {
  const paths = inputs.map(({ name }) => name.split(/[\\/]/));
  for (let depth = 1; ; depth++) {
    const names = paths.map((parts) => parts.slice(-depth).join('/'));
    if (new Set(names).size === names.length || paths.every(({ length }) => length <= depth)) return names;
  }
}

/**
 * A crystal for each input, and the inputs of the commonest form, which are reindexed in place. `reference` chooses the form
 * if there is one. The first of those inputs keeps its axes.
 */
export function onCommonCell(inputs: readonly Input[], reference?: Form): { crystals: Crystal[]; alike: Input[] } {
  const leader = leaderOf(inputs, reference);
  const names = namesOf(inputs);
  const alike: Input[] = [];
  const crystals = inputs.map((input, crystal): Crystal => {
    const change = changeTo(leader, input);
    if (!change) return { name: names[crystal], cell: input.cell, change: IDENTITY };
    const isAsGiven = sameMatrix(change, IDENTITY);
    if (!isAsGiven) reindexInput(input, change);
    const numbered = { ...input, sweeps: input.sweeps.map((sweep) => ({ ...sweep, crystal })) };
    if (input === leader) alike.unshift(numbered);
    else alike.push(numbered);
    return { name: names[crystal], cell: isAsGiven ? input.cell : changeCell(change, input.cell), change };
  });
  return { crystals, alike };
}
