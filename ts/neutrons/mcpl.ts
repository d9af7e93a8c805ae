// MCPL 3 particle lists (Kittelmann et al., 2017, doi:10.1016/j.cpc.2017.04.012).
import { concatenate } from '../base/bytes.js';
import { InputError } from '../base/errors.js';
import type { ByteSource, FileSystem } from '../base/source.js';
import { openContent } from '../io/compression.js';
import { VS2E } from './units.js';

/** A ray in an array: position, velocity, spin, time and weight. */
export const RAY_LENGTH = 11;

const NEUTRON = 2112;
const RAY_COUNT = 'stat:sum:initial_ray_count:';
const FIXED_BYTES = 48;
/** MeV per squared speed. */
const VS2MEV = VS2E * 1e-9;

export interface McplFile {
  source: ByteSource;
  particles: number;
  program: string;
  comments: string[];
  headerBytes: number;
  particleBytes: number;
  littleEndian: boolean;
  polarised: boolean;
  single: boolean;
  /** Where all particles share one. */
  pdg?: number;
  weight?: number;
  /** What a weight is multiplied by to give neutrons a second. */
  scale: number;
}

const viewOf = (bytes: Uint8Array): DataView => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);

export async function openMcpl(files: FileSystem, path: string): Promise<McplFile> {
  const source = await openContent(files, path);
  const fault = (message: string): InputError => new InputError(`${path}: ${message}`);
  const magic = String.fromCharCode(...(await source.read(0, Math.min(8, source.size))));
  if (!/^MCPL\d{3}[LB]$/.test(magic)) throw fault('not an MCPL file');
  if (magic.slice(4, 7) !== '003') throw fault(`MCPL version ${Number(magic.slice(4, 7))} is not supported, only 3`);
  const littleEndian = magic[7] === 'L';
  let at = 8;
  const take = async (length: number): Promise<Uint8Array> => source.read((at += length) - length, length);
  const fixed = viewOf(await take(FIXED_BYTES - 8));
  const declared = Number(fixed.getBigUint64(0, littleEndian));
  const [commentCount, blobs, flagged, polarised, single, pdg, particleBytes, hasWeight] = Array.from(
    { length: 8 },
    (_, i) => fixed.getUint32(8 + 4 * i, littleEndian),
  );
  const weight = hasWeight ? viewOf(await take(8)).getFloat64(0, littleEndian) : undefined;
  const expected =
    (single ? 4 : 8) * (7 + (polarised ? 3 : 0) + (hasWeight ? 0 : 1)) + (pdg ? 0 : 4) + (flagged ? 4 : 0);
  if (particleBytes !== expected || 4 * (commentCount + 2 * blobs) > source.size) throw fault('the header is damaged');
  const texts: string[] = [];
  for (let i = 0; i < 1 + commentCount + 2 * blobs; i++) {
    const bytes = await take(viewOf(await take(4)).getUint32(0, littleEndian));
    if (i <= commentCount) texts.push(new TextDecoder().decode(bytes));
  }
  const [program, ...comments] = texts;
  const held = (source.size - at) / particleBytes;
  if (declared !== held)
    throw fault(
      `the header counts ${declared} particles, but the file holds ${Math.floor(held)}: it is truncated, or was never closed (see mcpltool --repair)`,
    );
  const rays = Number(comments.find((comment) => comment.startsWith(RAY_COUNT))?.slice(RAY_COUNT.length) ?? 1);
  if (!(rays > 0 && rays < Infinity)) throw fault(`its initial_ray_count is ${rays}, so its weights have no scale`);
  const layout = { littleEndian, polarised: polarised !== 0, single: single !== 0, pdg: pdg | 0 || undefined, weight };
  return { source, particles: held, program, comments, headerBytes: at, particleBytes, ...layout, scale: 1 / rays };
}

/** The particles' floats, `length` for each, and their PDG codes. Typed arrays are ten times as fast as a DataView. */
function fieldsOf(file: McplFile, stored: Uint8Array, length: number): { floats: Float64Array; codes: Int32Array } {
  const bytes = new Uint8Array(stored);
  const [each, count] = [file.single ? 4 : 8, bytes.length / file.particleBytes];
  if (!file.littleEndian)
    for (let at = 0, size; at < bytes.length; at += size) {
      size = at % file.particleBytes < each * length ? each : 4;
      bytes.subarray(at, at + size).reverse();
    }
  const [words, stride, used] = [new Int32Array(bytes.buffer), file.particleBytes / 4, (each * length) / 4];
  const [packed, codes] = [new Int32Array(count * used), new Int32Array(count)];
  for (let i = 0; i < count; i++) {
    for (let k = 0; k < used; k++) packed[i * used + k] = words[i * stride + k];
    codes[i] = file.pdg ?? words[i * stride + used];
  }
  const floats = file.single ? new Float64Array(new Float32Array(packed.buffer)) : new Float64Array(packed.buffer);
  return { floats, codes };
}

/** Particles that are not neutrons come as rays of zeros. */
export async function readRays(file: McplFile, first: number, count: number): Promise<Float64Array> {
  const { particleBytes, polarised } = file;
  const length = 7 + (polarised ? 3 : 0) + (file.weight === undefined ? 1 : 0);
  const stored = await file.source.read(file.headerBytes + first * particleBytes, count * particleBytes);
  const { floats, codes } = fieldsOf(file, stored, length);
  const rays = new Float64Array(count * RAY_LENGTH);
  for (let i = 0, to = 0; i < count; i++, to += RAY_LENGTH) {
    if (codes[i] !== NEUTRON) continue;
    let at = i * length;
    let all = 0;
    if (polarised) for (let k = 6; k < 9; k++) all += rays[to + k] = floats[at++];
    for (let k = 0; k < 3; k++) all += rays[to + k] = floats[at++] / 100;
    const a = floats[at];
    const b = floats[at + 1];
    const c = floats[at + 2];
    const time = floats[at + 3];
    const weight = file.weight ?? floats[at + 4];
    // The direction's largest component is left out, and its sign is the energy's. Where that is x or y, 1/z stands in for it.
    const missing = Math.abs(a) > 1 ? 0 : Math.abs(b) > 1 ? 1 : 2;
    const u = missing === 0 ? 1 / a : a;
    const v = missing === 1 ? 1 / b : b;
    if (!Number.isFinite(all + u + v + c + time + weight) || weight < 0)
      throw new InputError(
        `${file.source.name}: particle ${first + i} has a negative weight, or a value that is not finite`,
      );
    const rest = (c < 0 || Object.is(c, -0) ? -1 : 1) * Math.sqrt(Math.max(0, 1 - u * u - v * v));
    const speed = Math.sqrt(Math.abs(c) / VS2MEV);
    rays[to + 3] = speed * (missing === 0 ? rest : u);
    rays[to + 4] = speed * (missing === 1 ? rest : v);
    rays[to + 5] = speed * (missing === 0 ? u : missing === 1 ? v : rest);
    rays[to + 9] = time / 1000;
    rays[to + 10] = weight * file.scale;
  }
  return rays;
}

export interface McplFormat {
  polarised: boolean;
  single: boolean;
  /** The rays launched. With it, weights are stored times this number, which the header records. */
  launched?: number;
}

const bytesPerParticle = ({ polarised, single }: McplFormat): number => (single ? 4 : 8) * (polarised ? 11 : 8);

export function packRays(rays: Float64Array, format: McplFormat): Uint8Array {
  const values = new (format.single ? Float32Array : Float64Array)(
    (rays.length / RAY_LENGTH) * (format.polarised ? 11 : 8),
  );
  for (let from = 0, to = 0; from < rays.length; from += RAY_LENGTH) {
    if (format.polarised) for (let k = 6; k < 9; k++) values[to++] = rays[from + k];
    for (let k = 0; k < 3; k++) values[to++] = 100 * rays[from + k];
    const vx = rays[from + 3];
    const vy = rays[from + 4];
    const vz = rays[from + 5];
    const squared = vx * vx + vy * vy + vz * vz;
    const speed = Math.sqrt(squared) || 1;
    const missing = Math.abs(vz) >= Math.max(Math.abs(vx), Math.abs(vy)) ? 2 : Math.abs(vx) >= Math.abs(vy) ? 0 : 1;
    values[to++] = missing === 0 ? speed / vz : vx / speed;
    values[to++] = missing === 1 ? speed / vz : vy / speed;
    values[to++] = (rays[from + 3 + missing] < 0 ? -VS2MEV : VS2MEV) * squared;
    values[to++] = 1000 * rays[from + 9];
    values[to++] = rays[from + 10] * (format.launched ?? 1);
  }
  return new Uint8Array(values.buffer);
}

/** A whole file, from parts made by `packRays`. */
export function mcplFile(
  parts: readonly Uint8Array[],
  format: McplFormat,
  program: string,
  comment: string,
): Uint8Array {
  const comments = [comment, ...(format.launched ? [RAY_COUNT + String(format.launched).padStart(24)] : [])];
  const fixed = new Uint8Array(FIXED_BYTES);
  const size = bytesPerParticle(format);
  fixed.set(new TextEncoder().encode('MCPL003L'));
  viewOf(fixed).setBigUint64(8, BigInt(parts.reduce((count, part) => count + part.length / size, 0)), true);
  [comments.length, 0, 0, format.polarised, format.single, NEUTRON, size, 0].forEach((value, i) =>
    viewOf(fixed).setUint32(16 + 4 * i, Number(value), true),
  );
  const texts = [program, ...comments].map((text) => new TextEncoder().encode(text));
  const sized = texts.flatMap((bytes) => [new Uint8Array(Uint32Array.of(bytes.length).buffer), bytes]);
  return concatenate([fixed, ...sized, ...parts]);
}
