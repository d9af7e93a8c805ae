// The displacements that TLS groups give their atoms (Schomaker and Trueblood, Acta Cryst. B24, 63, 1968).
import { DEGREE, subtract, type Vec3, scale } from '../numeric/vec3.js';
import { isWater, positionOf, type Model, type ResidueId, type TlsSelection } from './model.js';
import { B_PER_U } from './scatterers.js';
import { elementsOf, traceOf } from './tensors.js';

type Selector = (residue: ResidueId) => boolean;

/** Reads Phenix's selections of chains and residue numbers, as `chain A and (resid 1:57 or resid 70 through 90)`. */
class SelectionParser {
  private readonly words: string[];
  /** Whether it met a word that it does not know. */
  private failed = false;

  constructor(text: string) {
    this.words = text.replace(/['"]/g, '').match(/[():]|[^\s():]+/g) ?? [];
  }

  /** Undefined if the text is in another language. */
  whole(): Selector | undefined {
    const selector = this.anyOf();
    return this.failed || this.words.length ? undefined : selector;
  }

  private takes(...options: string[]): boolean {
    const found = options.includes(this.words[0]?.toLowerCase());
    if (found) this.words.shift();
    return found;
  }

  private anyOf(): Selector {
    const parts = [this.allOf()];
    while (this.takes('or')) parts.push(this.allOf());
    return (residue) => parts.some((part) => part(residue));
  }

  private allOf(): Selector {
    const parts = [this.term()];
    while (this.takes('and')) parts.push(this.term());
    return (residue) => parts.every((part) => part(residue));
  }

  private number(): number {
    const value = parseInt(this.words.shift() ?? '');
    this.failed ||= Number.isNaN(value);
    return value;
  }

  private term(): Selector {
    if (this.takes('all')) return () => true;
    if (this.takes('not')) {
      const inner = this.term();
      return (residue) => !inner(residue);
    }
    if (this.takes('(')) {
      const inner = this.anyOf();
      this.failed ||= !this.takes(')');
      return inner;
    }
    if (this.takes('chain')) {
      const name = this.words.shift();
      return ({ chain }) => chain === name;
    }
    this.failed ||= !this.takes('resid', 'resseq');
    const first = this.number();
    const last = this.takes(':', 'through') ? this.number() : first;
    return ({ number }) => number >= first && number <= last;
  }
}

function selectorOf({ chain, first, last, details }: TlsSelection): Selector | undefined {
  if (first === null || last === null) return new SelectionParser(details).whole();
  return (residue) => residue.chain === chain && residue.number >= first && residue.number <= last;
}

/** For each atom, the first group that selects it, or −1. Waters are in none. Undefined if a selection cannot be read. */
export function tlsOwners({ atoms, residues }: Model, groups: readonly TlsSelection[][]): Int32Array | undefined {
  const selectors = groups.map((selections) => selections.map(selectorOf));
  if (selectors.flat().includes(undefined)) return undefined;
  const owners = new Int32Array(atoms.count).fill(-1);
  for (const residue of residues)
    if (!isWater(residue))
      owners.fill(
        selectors.findIndex((own) => own.some((selects) => selects!(residue))),
        residue.first,
        residue.end,
      );
  return owners;
}

/**
 * U = T + A·L·Aᵀ + A·S + Sᵀ·Aᵀ, where A·λ is the shift under a small rotation λ of the point at (x, y, z) from the origin.
 * `p` has the six elements of T, the six of L, and S row by row.
 */
// prettier-ignore
export function rigidDisplacement(p: ArrayLike<number>, [x, y, z]: Vec3): number[] {
  return [
    p[0] + p[7] * z * z + p[8] * y * y - 2 * p[11] * y * z + 2 * (p[15] * z - p[18] * y),
    p[1] + p[6] * z * z + p[8] * x * x - 2 * p[10] * x * z + 2 * (p[19] * x - p[13] * z),
    p[2] + p[6] * y * y + p[7] * x * x - 2 * p[9] * x * y + 2 * (p[14] * y - p[17] * x),
    p[3] - p[8] * x * y + p[11] * x * z + p[10] * y * z - p[9] * z * z + (p[16] - p[12]) * z + p[18] * x - p[19] * y,
    p[4] - p[7] * x * z + p[11] * x * y + p[9] * y * z - p[10] * y * y + (p[12] - p[20]) * y + p[17] * z - p[15] * x,
    p[5] - p[6] * y * z + p[10] * x * y + p[9] * x * z - p[11] * x * x + (p[20] - p[16]) * x + p[13] * y - p[14] * z,
  ];
}

/**
 * The model with its TLS groups written out as anisotropic atoms. Its B column is taken for what remains beside the
 * groups (`residual`), or to include their isotropic part (`total`). Undefined if a selection cannot be read.
 */
export function withTlsApplied(model: Model, bColumn: 'residual' | 'total'): Model | undefined {
  const { atoms, tls = [] } = model;
  const owners = tlsOwners(
    model,
    tls.map(({ selections }) => selections),
  );
  if (!owners) return undefined;
  const tensors = tls.map(({ t, l, s }) => [...elementsOf(t), ...elementsOf(l), ...s]);
  const b = atoms.b.slice();
  const u = new Float64Array(6 * atoms.count);
  owners.forEach((group, i) => {
    if (group < 0) return;
    const own = rigidDisplacement(tensors[group], scale(subtract(positionOf(atoms, i), tls[group].origin), DEGREE));
    const mean = traceOf(own) / 3;
    if (bColumn === 'residual') b[i] += B_PER_U * mean;
    u.set(
      own.map((element, e) => element + (e < 3 ? b[i] / B_PER_U - mean : 0)),
      6 * i,
    );
  });
  return { ...model, atoms: { ...atoms, b, u } };
}
