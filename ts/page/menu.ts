// How the page orders commands and their options. One that is not named here still has its place, and its whole form.
import type { CommandDescription } from '../serve/catalogue.js';
import { CATALOGUE } from './catalogue.js';
import { make } from './elements.js';

/** Under each heading its commands, each with the options that most runs need beside those that all do. */
const MENU: Record<string, Record<string, string>> = {
  'Diffraction frames': {
    process: 'spaceGroup cell dMin beamCentre model',
    stills: 'cell spaceGroup dMin beamCentre',
    merge: 'spaceGroup dMin reference',
    spots: 'sigmaStrong minPixels mask',
    azint: 'poni unit bins mask',
  },
  Structures: { solve: 'ligand dMin', validate: 'dMin columns', mr: 'dMin', refine: 'ligand monlib cycles' },
  Fits: {
    fit: 'pdf range param cut minos',
    curve: 'formula sigma param',
    scan: 'formula sigma grid',
    sample: 'formula sigma param prior sampler',
    toys: 'pdf range param events toys',
  },
  'Radio cubes': { 'find-sources': 'weights threshold reliability' },
  Neutrons: { trace: 'rays scan' },
  Simulations: {
    'simulate sweep': 'cell spaceGroup frames oscillation',
    'simulate crystal': 'residues spaceGroup dMin',
    'simulate events': 'pdf range param events',
    'simulate cube': 'size galaxies snr',
  },
  Checks: { verify: 'inputs', selftest: 'only', doctor: '' },
};
const USUAL: Record<string, string | undefined> = Object.assign({}, ...Object.values(MENU));
/** Of a command that the menu does not name, so many of the first options count as usual. */
const FIRST_FEW = 4;

export function menuGroups(): HTMLOptGroupElement[] {
  const named = Object.entries(MENU).map(([label, commands]) => ({ label, names: Object.keys(commands) }));
  const others = { label: 'Others', names: Object.keys(CATALOGUE).filter((name) => USUAL[name] === undefined) };
  return [...named, others].map(({ label, names }) =>
    make(
      'optgroup',
      { label },
      ...names
        .filter((name) => name in CATALOGUE)
        .map((name) => make('option', { value: name }, `${name}: ${CATALOGUE[name].description}`)),
    ),
  );
}

/** The options that the form shows at once. */
export function usualOptions({ name, flags, operands, groups }: CommandDescription): string[] {
  const needed = Object.keys(flags).filter((option) => operands.includes(option) || flags[option].required);
  const usual = USUAL[name]?.split(' ') ?? Object.values(groups).flat().slice(0, FIRST_FEW);
  return [...new Set([...needed, ...usual.filter((option) => option in flags)])];
}
