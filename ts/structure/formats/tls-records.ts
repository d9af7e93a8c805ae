// TLS groups as Refmac's lines of REMARK 3, and as mmCIF's categories.
import { cifLoop, cifText } from '../../io/cif.js';
import type { Mat3 } from '../../numeric/vec3.js';
import type { Model, TlsGroup, TlsSelection } from '../model.js';
import { fixed } from './fixed.js';

/** The elements of each tensor, as the lines of the PDB's template have them. */
const SYMMETRIC_LINES = [
  ['11', '22'],
  ['33', '12'],
  ['13', '23'],
];
const FULL_LINES = [
  ['11', '12', '13'],
  ['21', '22', '23'],
  ['31', '32', '33'],
];
/** The longest part of a selection that fits a line. */
const SELECTION_PART = /\S.{0,53}(?=\s|$)|\S{1,54}/g;

const tensorsOf = ({ t, l, s }: TlsGroup): { letter: string; tensor: Mat3; lines: string[][] }[] => [
  { letter: 'T', tensor: t, lines: SYMMETRIC_LINES },
  { letter: 'L', tensor: l, lines: SYMMETRIC_LINES },
  { letter: 'S', tensor: s, lines: FULL_LINES },
];

const elementOf = (tensor: Mat3, [i, j]: string): string => fixed(tensor[3 * Number(i) + Number(j) - 4], 4);

function selectionLines({ chain, first, last, details }: TlsSelection): string[] {
  if (first !== null && last !== null) {
    const end = (number: number): string => `${chain.padStart(4)}${String(number).padStart(6)}`;
    return [`   RESIDUE RANGE :${end(first)}     ${end(last)}`];
  }
  const parts = details.replace(/\s+/g, ' ').match(SELECTION_PART) ?? [];
  return parts.map((part, i) => (i ? `              ${part}` : `   SELECTION: ${part}`));
}

/** The text that follows `REMARK   3 `. */
export function tlsRemarks({ tls = [], atoms }: Model): string[] {
  if (!tls.length) return [];
  const groups = tls.flatMap((group, n) => [
    `  TLS GROUP : ${n + 1}`,
    ...group.selections.flatMap(selectionLines),
    `   ORIGIN FOR THE GROUP (A):${group.origin.map((x) => ` ${fixed(x, 4).padStart(8)}`).join('')}`,
    ...tensorsOf(group).flatMap(({ letter, tensor, lines }) => [
      `   ${letter} TENSOR`,
      ...lines.map(
        (line) => `    ${line.map((ij) => ` ${letter}${ij}: ${elementOf(tensor, ij).padStart(8)}`).join('')}`,
      ),
    ]),
  ]);
  return [
    ' TLS DETAILS',
    `  NUMBER OF TLS GROUPS  : ${tls.length}`,
    ...(atoms.u ? ['  ATOM RECORD CONTAINS SUM OF TLS AND RESIDUAL B FACTORS'] : []),
    ...groups,
  ];
}

/** `refinement` is the `pdbx_refine_id` of the file's `_refine`, as CIF text. */
export function tlsCategories({ tls = [] }: Model, refinement: string): string {
  if (!tls.length) return '';
  const tags = tensorsOf(tls[0]).flatMap(({ letter, lines }) => lines.flat().map(([i, j]) => `${letter}[${i}][${j}]`));
  const groups = tls.map((group, n) => [
    n + 1,
    refinement,
    ...group.origin.map((x) => fixed(x, 4)),
    ...tensorsOf(group).flatMap(({ tensor, lines }) => lines.flat().map((ij) => elementOf(tensor, ij))),
  ]);
  const selections = tls.flatMap(({ selections }, n) =>
    selections.map(({ chain, first, last, details }) => [
      n + 1,
      refinement,
      ...[chain, first ?? '', chain, last ?? '', details].map((value) => cifText(value)),
    ]),
  );
  return (
    cifLoop('pdbx_refine_tls', `id pdbx_refine_id origin_x origin_y origin_z ${tags.join(' ')}`, groups) +
    cifLoop(
      'pdbx_refine_tls_group',
      'id refine_tls_id pdbx_refine_id beg_auth_asym_id beg_auth_seq_id end_auth_asym_id end_auth_seq_id selection_details',
      selections.map((row, n) => [n + 1, ...row]),
    )
  );
}
