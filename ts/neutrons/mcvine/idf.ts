// MCViNE's "IDF" files: a name, a version and a comment, then some 32-bit sizes, then doubles, all little-endian.
import { InputError } from '../../base/errors.js';
import type { FileSystem } from '../../base/source.js';
import { readFile, readText } from '../../io/compression.js';
import { range } from '../../numeric/linalg.js';
import type { Vec3 } from '../../numeric/vec3.js';
import type { ModeGrid } from '../samples/laws/phonons.js';
import { real } from '../text/c-types.js';
import { parseExpression, quantityOf } from '../text/expression.js';
import { Tokens } from '../text/tokens.js';
import { TERAHERTZ, TURN } from '../units.js';

const NAME_BYTES = 64;
const SIZES_AT = NAME_BYTES + 4 + 1024;

/** For each kind of file, how many sizes it gives, and the doubles that those call for. */
const KINDS = {
  Q: { sizes: 2, doubles: ([dimensions, points]) => dimensions * points },
  E: { sizes: 1, doubles: ([points]) => points },
  Sqe: { sizes: 2, doubles: ([rows, columns]) => rows * columns },
  DOS: { sizes: 1, doubles: ([points]) => 1 + points },
  Omega2: { sizes: 3, doubles: ([dimensions, atoms, nodes]) => nodes * dimensions * atoms },
  Polarizations: {
    sizes: 3,
    doubles: ([dimensions, atoms, nodes]) => 2 * nodes * dimensions * atoms * dimensions * atoms,
  },
} satisfies Record<string, { sizes: number; doubles(sizes: number[]): number }>;

async function readIdf(files: FileSystem, path: string, kind: keyof typeof KINDS): Promise<Float64Array> {
  const bytes = await readFile(files, path);
  const start = SIZES_AT + 4 * KINDS[kind].sizes;
  if (bytes.length < start || !String.fromCharCode(...bytes.subarray(0, NAME_BYTES)).startsWith(`${kind}\0`))
    throw new InputError(`${path}: not an IDF file of the kind ${kind}`);
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const length = KINDS[kind].doubles(range(KINDS[kind].sizes).map((i) => view.getInt32(SIZES_AT + 4 * i, true)));
  if (bytes.length !== start + 8 * length)
    throw new InputError(`${path}: its sizes call for ${start + 8 * length} bytes, but it has ${bytes.length}`);
  return Float64Array.from({ length }, (_, i) => view.getFloat64(start + 8 * i, true));
}

/** A folder of the files Q, E and Sqe. */
export async function readIdfGrid(files: FileSystem, folder: string): Promise<{ edges: number[][]; table: number[] }> {
  const read = async (kind: 'Q' | 'E' | 'Sqe'): Promise<number[]> => [
    ...(await readIdf(files, `${folder}/${kind}`, kind)),
  ];
  return { edges: [await read('Q'), await read('E')], table: await read('Sqe') };
}

export interface DensityOfStates {
  /** In meV. */
  energies: number[];
  density: number[];
}

/** Its first double is the step, in terahertz. */
export async function readIdfDensity(files: FileSystem, path: string): Promise<DensityOfStates> {
  const [step, ...density] = await readIdf(files, path, 'DOS');
  return { energies: density.map((_, i) => i * step * TERAHERTZ), density };
}

/** Qgridinfo is Python, which is read and not run: it may assign numbers and tuples, as in "n1 = n2 = 20" and "b1 = b, 0, 0". */
export function parseGridInfo(text: string, path: string): Pick<ModeGrid, 'edges' | 'sizes'> {
  const names = new Map([['pi', [Math.PI]]]);
  for (const [i, line] of text.split(/\r\n?|\n/).entries()) {
    const statement = line.replace(/#.*|^\s*(import|from) .*/, '').replace(/\b(math|numpy|np)\./g, '');
    const tokens = new Tokens(
      statement.replace(/=\s*[([]([^()]*,[^()]*)[)\]]\s*$/, '= $1'),
      () => `${path}, line ${i + 1}`,
    );
    if (tokens.peek().kind === 'end') continue;
    const targets: string[] = [];
    while (tokens.sees('=', 1)) {
      targets.push(tokens.name());
      tokens.expect('=');
    }
    const values: number[] = [];
    const scalar = (name: string): ReturnType<typeof real> | undefined =>
      names.get(name)?.length === 1 ? real(names.get(name)![0]) : undefined;
    do values.push(quantityOf(parseExpression(tokens, 'mcvine'), scalar).value);
    while (tokens.take(','));
    if (targets.length === 0 || tokens.peek().kind !== 'end')
      throw tokens.fault('only assignments of numbers are supported');
    for (const target of targets) names.set(target, values);
  }
  const given = (name: string, length: number): number[] => {
    if (names.get(name)?.length !== length)
      throw new InputError(`${path}: ${name} must be given, as ${length} numbers`);
    return names.get(name)!;
  };
  const vector = ([x, y, z]: number[]): Vec3 => [x, y, z];
  return {
    edges: [1, 2, 3].map((axis) => vector(given(`b${axis}`, 3))),
    sizes: vector([1, 2, 3].flatMap((axis) => given(`n${axis}`, 1))),
  };
}

/** A folder of Qgridinfo, Omega2 and Polarizations. Omega2 is in (rad/s)², and an unstable mode counts as one of no energy. */
export async function readIdfModes(files: FileSystem, folder: string): Promise<ModeGrid> {
  const info = `${folder}/Qgridinfo`;
  const grid = parseGridInfo(await readText(files, info), info);
  const squares = await readIdf(files, `${folder}/Omega2`, 'Omega2');
  return {
    ...grid,
    energies: squares.map((squared) => (Math.sqrt(Math.max(squared, 0)) * TERAHERTZ) / (TURN * 1e12)),
    polarisations: await readIdf(files, `${folder}/Polarizations`, 'Polarizations'),
  };
}
