// The hand of a protein. Amplitudes cannot tell a crystal from its mirror image, but the amino acids can.
import { cross, dot, subtract } from '../numeric/vec3.js';
import { positionOf, type Model } from './model.js';

const L_AMINO_ACID = /^(ALA|ARG|ASN|ASP|CYS|GLN|GLU|HIS|ILE|LEU|LYS|MET|PHE|PRO|SER|THR|TRP|TYR|VAL)$/;
/** A rough model may have a few centres inverted, and a mirror image has all. */
const MIRRORED = { fewest: 10, share: 0.9 };

/** Whether the residues that are named as L-amino acids are D. */
export function isMirrored({ atoms, residues }: Model): boolean {
  let centres = 0;
  let inverted = 0;
  for (const { name, first, end } of residues) {
    if (!L_AMINO_ACID.test(name)) continue;
    const names = atoms.name.slice(first, end);
    const places = ['CA', 'N', 'C', 'CB'].map((atom) => names.indexOf(atom));
    if (places.includes(-1)) continue;
    const [alpha, ...bonded] = places.map((place) => positionOf(atoms, first + place));
    const [n, c, beta] = bonded.map((position) => subtract(position, alpha));
    centres++;
    if (dot(n, cross(c, beta)) < 0) inverted++;
  }
  return centres >= MIRRORED.fewest && inverted >= MIRRORED.share * centres;
}
