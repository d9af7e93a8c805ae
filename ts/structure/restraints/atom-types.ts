// What decides how near atoms may come: the library's energy types, and usual lengths for bonds that it lacks.
import { InputError } from '../../base/errors.js';
import { parseCif } from '../../io/cif.js';
import { isMetal } from '../elements.js';

/** As in kernels/structure/restraints/contacts.cpp. */
export const [DONOR, ACCEPTOR, POLAR_HYDROGEN, HYDROGEN, METAL_ION, SPECIAL] = [1, 2, 4, 8, 16, 32];

export interface AtomType {
  /** Van der Waals, in ångströms. */
  radius: number;
  /** What counts beside a metal. */
  ionRadius: number;
  traits: number;
}

/** By the energy type; an unknown one counts as its element. */
export type AtomTypes = (type: string, element: string) => AtomType;

const HYDROGEN_BONDING: Record<string, number> = { D: DONOR, A: ACCEPTOR, B: DONOR | ACCEPTOR };
/** Carbon has no ionic radius. This lets a carboxylate hold a metal by both its oxygens. */
const NO_ION_RADIUS = 1.5;

/** From ener_lib.cif. */
export function readAtomTypes(text: string, file: string): AtomTypes {
  // The atoms' loop is the first of many, and the only one needed.
  const end = text.search(/^loop_\s+_lib_(?!atom)/m);
  const table = parseCif(text.slice(0, end > text.indexOf('_lib_atom.') ? end : undefined), file)
    .at(-1)
    ?.table('lib_atom');
  if (!table?.rows) throw new InputError(`${file}: lists no atom types`);
  const [radii, ionRadii, bonding] = [
    table.numbers('vdw_radius'),
    table.numbers('ion_radius'),
    table.column('hb_type'),
  ];
  const rows = new Map(table.column('type').map((type, i) => [type, i]));
  return (type, element) => {
    const row = rows.get(type) ?? rows.get(element.toUpperCase()) ?? -1;
    const unknownPolar = !rows.has(type) && /^[NO]$/.test(element);
    const polar = unknownPolar ? DONOR | ACCEPTOR : (HYDROGEN_BONDING[bonding[row] ?? ''] ?? 0);
    return {
      radius: radii[row] || 1.7,
      ionRadius: ionRadii[row] || (isMetal(element) ? 0.8 : NO_ION_RADIUS),
      traits: isMetal(element) ? METAL_ION : polar,
    };
  };
}

const COVALENT_RADII: Record<string, number> = {
  B: 0.84,
  C: 0.76,
  N: 0.71,
  O: 0.66,
  F: 0.57,
  Si: 1.11,
  P: 1.07,
  S: 1.03,
  Cl: 1.02,
  As: 1.19,
  Se: 1.2,
  Br: 1.2,
  I: 1.39,
};

export const singleBondLength = (a: string, b: string): number =>
  (COVALENT_RADII[a] ?? 1.2) + (COVALENT_RADII[b] ?? 1.2);

/** To oxygen, nitrogen and sulfur, as usual in proteins; then the spread. */
const COORDINATION: Record<string, readonly number[]> = {
  Na: [2.41, 2.5, 2.95, 0.15],
  Mg: [2.08, 2.2, 2.6, 0.06],
  K: [2.8, 2.9, 3.3, 0.18],
  Ca: [2.38, 2.5, 2.9, 0.1],
  Mn: [2.17, 2.22, 2.45, 0.08],
  Fe: [2.08, 2.1, 2.29, 0.08],
  Co: [2.1, 2.1, 2.28, 0.08],
  Ni: [2.08, 2.06, 2.22, 0.08],
  Cu: [2.1, 2.02, 2.25, 0.15],
  Zn: [2.04, 2.05, 2.33, 0.07],
  Cd: [2.32, 2.28, 2.53, 0.1],
};

/** Undefined for a pair with no usual length. */
export function coordination(metal: string, ligand: string): { ideal: number; sigma: number } | undefined {
  const ideal = COORDINATION[metal]?.[['O', 'N', 'S'].indexOf(ligand)];
  return ideal ? { ideal, sigma: COORDINATION[metal][3] } : undefined;
}
