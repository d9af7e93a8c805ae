// The difference map of a model that lacks some atoms, and has been refined without them. The solvent is kept out of their
// place, as in a polder map (Liebschner and others, Acta Cryst. D73, 148, 2017).
import { InputError } from '../../base/errors.js';
import { range } from '../../numeric/linalg.js';
import { Crystal } from '../crystal.js';
import { type FurtherMap, hostCoefficients } from '../maps.js';
import type { Model } from '../model.js';
import { continued } from './choices.js';
import { type RefiningContext, type RefinedModel, type Course, refineModel } from './refine-model.js';
import { restrain } from './restrained.js';

/** These take the memory of the omitted atoms out of the others. */
const OMIT_CYCLES = 3;
/** An atom with this occupancy adds nothing, but still displaces solvent. */
const ALL_BUT_ABSENT = 1e-4;

/** Each selection is a residue name such as LIG, a chain such as A/, or residues such as A/301 and A/10-15. */
export function selectedAtoms({ name: file, residues }: Model, selections: readonly string[]): Set<number> {
  const chosen = selections.flatMap((selection) => {
    const [, chain, first = -Infinity, last] = /^([^/]*)\/(?:(-?\d+)(?:-(-?\d+))?)?$/.exec(selection) ?? [];
    const highest = Number(last ?? (first === -Infinity ? Infinity : first));
    const own = residues.filter((residue) =>
      chain === undefined
        ? residue.name === selection
        : residue.chain === chain && residue.number >= Number(first) && residue.number <= highest,
    );
    if (!own.length)
      throw new InputError(
        `${file}: --omit ${selection} selects nothing. Give a name such as LIG, or residues such as A/301 or A/10-15.`,
      );
    return own;
  });
  return new Set(chosen.flatMap(({ first, end }) => range(end - first).map((n) => first + n)));
}

export async function omitMap(
  context: RefiningContext,
  crystal: Crystal,
  { model, statistics }: RefinedModel,
  course: Course,
): Promise<FurtherMap> {
  const { library, data, method, options } = course;
  const omitted = selectedAtoms(model, options.omit!);
  const occupancy = model.atoms.occupancy.map((own, atom) => (omitted.has(atom) ? ALL_BUT_ABSENT : own));
  const without = restrain({ ...model, atoms: { ...model.atoms, occupancy } }, library, data, options);
  const { weight, bWeight } = statistics;
  const { fit } = await refineModel({ ...context, note() {} }, without, {
    ...course,
    method: { ...continued(method, model), occupancies: false },
    options: { ...options, cycles: OMIT_CYCLES, weight, bWeight },
  });
  return {
    name: 'omit',
    columns: ['FOMIT', 'PHOMIT'],
    coefficients: (await hostCoefficients(crystal, fit)).difference,
    peakLevel: 3,
  };
}
