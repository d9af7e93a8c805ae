// Writes the PDB format. Names too long for its columns are shortened, with a remark; mmCIF keeps them whole.
import { basisOfCell } from '../../diffraction/crystal/unit-cell.js';
import { inverse, transpose } from '../../runtime/vec3.js';
import { findAtoms, freeChainName, isAnisotropic, polymerResidues } from '../model.js';
import type { AtomAddress, Model, ResidueId } from '../model.js';
import { fixed } from './model-parts.js';

/** Loses decimals, not columns, where the value is too wide. */
const real = (value: number, width: number, decimals: number): string =>
  fixed(value, decimals).padStart(width).slice(0, width);

/** Decimal as far as it fits, then hybrid-36. */
function integer(value: number, width: number): string {
  const limit = Number('1'.padEnd(width + 1, '0'));
  if (value < limit) return String(value).padStart(width).slice(-width);
  return (value - limit + parseInt('A'.padEnd(width, '0'), 36)).toString(36).toUpperCase().slice(-width);
}

const atomName = (name: string, element: string): string =>
  (name.length < 4 && element.length === 1 && !/^\d/.test(name) ? ` ${name}` : name).padEnd(4).slice(0, 4);

function aliases(names: string[], width: number, spare: (taken: Set<string>) => string): Map<string, string> {
  const taken = new Set(names);
  const short = new Map<string, string>();
  for (const name of new Set(names)) if (name.length > width) taken.add(short.set(name, spare(taken)).get(name)!);
  return short;
}

/** `remarks` become REMARK 3 records. */
export function writePdb(model: Model, remarks: readonly string[] = []): string {
  const { atoms, residues, cell } = model;
  const chains = aliases(
    residues.map(({ chain }) => chain),
    2,
    freeChainName,
  );
  let spares = 0;
  const names = aliases(
    residues.map(({ name }) => name),
    3,
    () => `~${(spares++).toString(36).toUpperCase().padStart(2, '0')}`,
  );
  const residueText = ({ name, chain, number, insertion }: ResidueId, gap = ''): string =>
    `${(names.get(name) ?? name).padStart(3)}${(chains.get(chain) ?? chain).padStart(2)}${gap}${integer(number, 4)}${insertion[0] ?? ' '}`;
  const addressText = (address: AtomAddress): string =>
    `${atomName(address.atom, atoms.element[findAtoms(model, address)[0]] ?? 'C')}${address.altloc[0] ?? ' '}${residueText(address)}`;

  const lines = [...remarks, ...[...chains, ...names].map(([long, short]) => `${short} STANDS FOR ${long}`)].map(
    (text) => `REMARK   3 ${text.replace(/[^ -~]/g, '?')}`.slice(0, 80),
  );
  let bonds = 0;
  for (const disulfides of [true, false]) {
    for (const { kind, ends, distance, id } of model.links) {
      if ((kind === 'disulfide') !== disulfides) continue;
      const images = ends.map(({ image }) => image.replace('_', '').padStart(6)).join(' ');
      const length = distance === undefined ? '' : real(distance, 6, 2);
      const start = disulfides
        ? `SSBOND${integer(++bonds, 4)} ${residueText(ends[0], ' ')}   ${residueText(ends[1], ' ')}`
        : `${id ? 'LINKR' : 'LINK '}       ${addressText(ends[0]).padEnd(30)}${addressText(ends[1])}`;
      lines.push(`${start.padEnd(59)}${images}${id && !disulfides ? id : length}`);
    }
  }
  model.cisPeptides.forEach(({ ends, omega }, i) => {
    const start = `CISPEP${integer(i + 1, 4)} ${residueText(ends[0], ' ')}   ${residueText(ends[1], ' ')}`;
    lines.push(`${start.padEnd(45)}0${omega === undefined ? '' : real(omega, 13, 2)}`);
  });
  if (cell) {
    const numbers = cell.map((value, i) => (i < 3 ? real(value, 9, 3) : real(value, 7, 2)));
    lines.push(`CRYST1${numbers.join('')} ${(model.spaceGroup ?? 'P 1').replace(/:.*/, '')}`);
    const matrix = inverse(transpose(basisOfCell(cell))).map((value) => real(value, 10, 6));
    for (let i = 0; i < 3; i++)
      lines.push(`SCALE${i + 1}    ${matrix.slice(3 * i, 3 * i + 3).join('')}${real(0, 15, 5)}`);
  }

  const polymer = polymerResidues(model);
  const lastOfChain = new Map(residues.flatMap(({ chain }, r) => (polymer[r] ? [[chain, r] as const] : [])));
  let serial = 0;
  residues.forEach((residue, r) => {
    const place = residueText(residue);
    for (let i = residue.first; i < residue.end; i++) {
      const { xyz, element, charge } = atoms;
      const identity = `${integer(++serial, 5)} ${atomName(atoms.name[i], element[i])}${atoms.altloc[i][0] ?? ' '}${place}`;
      const kind = `${element[i].toUpperCase().padStart(2)}${charge[i] ? Math.abs(charge[i]) + (charge[i] > 0 ? '+' : '-') : '  '}`;
      const position = real(xyz[3 * i], 8, 3) + real(xyz[3 * i + 1], 8, 3) + real(xyz[3 * i + 2], 8, 3);
      lines.push(
        `${residue.hetero ? 'HETATM' : 'ATOM  '}${identity}   ${position}${real(atoms.occupancy[i], 6, 2)}${real(atoms.b[i], 6, 2)}          ${kind}`,
      );
      if (!isAnisotropic(atoms, i)) continue;
      const u = Array.from(atoms.u!.subarray(6 * i, 6 * i + 6), (value) => real(1e4 * value, 7, 0));
      lines.push(`ANISOU${identity} ${u.join('')}      ${kind}`);
    }
    if (lastOfChain.get(residue.chain) === r) lines.push(`TER   ${integer(++serial, 5)}      ${place}`);
  });
  return [...lines, 'END'].map((line) => `${line.padEnd(80)}\n`).join('');
}
