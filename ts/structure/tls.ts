// The displacements that TLS groups give their atoms (Schomaker and Trueblood, Acta Cryst. B24, 63, 1968).
import { DEGREE, matrixOf, multiply, subtract, transpose, type Mat3, type Vec3 } from '../numeric/vec3.js';
import { isWater, positionOf, type Model, type ResidueId, type TlsGroup, type TlsSelection } from './model.js';
import { B_PER_U } from './scatterers.js';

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

/** U = T + A·L·Aᵀ + A·S + Sᵀ·Aᵀ, where A·λ is the shift of the point under a small rotation λ. */
function displacementAt({ origin, t, l, s }: TlsGroup, point: Vec3): Mat3 {
  const [x, y, z] = subtract(point, origin).map((length) => length * DEGREE);
  const a: Mat3 = [0, z, -y, -z, 0, x, y, -x, 0];
  const libration = multiply(multiply(a, l), transpose(a));
  const screw = multiply(a, s);
  const mirrored = transpose(screw);
  return matrixOf((i) => t[i] + libration[i] + screw[i] + mirrored[i]);
}

/**
 * The model with its TLS groups written out as anisotropic atoms. Its B column is taken for what remains beside the
 * groups (`residual`), or to include their isotropic part (`total`). Undefined if a selection cannot be read.
 */
export function withTlsApplied(model: Model, bColumn: 'residual' | 'total'): Model | undefined {
  const { atoms, residues, tls = [] } = model;
  const selectors = tls.map(({ selections }) => selections.map(selectorOf));
  if (selectors.flat().includes(undefined)) return undefined;
  const b = atoms.b.slice();
  const u = new Float64Array(6 * atoms.count);
  for (const residue of residues) {
    const group = tls.find((_, n) => selectors[n].some((selects) => selects!(residue)));
    if (!group || isWater(residue)) continue;
    for (let i = residue.first; i < residue.end; i++) {
      const own = displacementAt(group, positionOf(atoms, i));
      const mean = (own[0] + own[4] + own[8]) / 3;
      if (bColumn === 'residual') b[i] += B_PER_U * mean;
      const rest = b[i] / B_PER_U - mean;
      u.set([own[0] + rest, own[4] + rest, own[8] + rest, own[1], own[2], own[5]], 6 * i);
    }
  }
  return { ...model, atoms: { ...atoms, b, u } };
}
