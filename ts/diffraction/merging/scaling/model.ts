// The scale model: an observed intensity is G times the true one, with
//   ln G = k(frame) − B(frame)·(1/d² − pivot)/2 + absorption(direction) + modulation(pixel).
// The pivot, a typical 1/d², keeps k and B nearly independent during the fit.
import { sum as sumOf } from '../../../numeric/linalg.js';
import { exp } from '../../../numeric/math.js';
import { degreesPerFrame, firstFrames, type Sweep } from '../dataset.js';
import type { ModelParams } from '../engines.js';
import type { Correction } from '../options.js';
import { curve, type Term } from './terms.js';

/** σ′² = a²(σ² + cI + b²I²). The linear term is for counting errors that were misjudged, and is usually 0. */
export interface ErrorModel {
  a: number;
  b: number;
  c: number;
}

export const ERRORS_AS_GIVEN: ErrorModel = { a: 1, b: 0, c: 0 };

export interface Part {
  kind: 'scale' | Correction;
  term: Term;
  /** Where its cells start in the engines' table. */
  offset: number;
  /** Those that it acts on. */
  sweeps: readonly number[];
  parameters: Float64Array;
  /** The cells of a surface that has been fitted. Those of a curve are its parameters. */
  cells?: Float64Array;
}

/** Over a narrower sweep, absorption is no different from a modulation of the detector. */
const LEAST_ABSORPTION_DEGREES = 20;
const MOST_SURFACES = 64;

export class ScaleModel {
  readonly frames: number;
  private readonly first: number[];
  private tables?: { terms: Float32Array; surfaces: Int32Array };

  /** With no parts, every scale is 1. */
  constructor(
    readonly sweeps: readonly Sweep[],
    readonly pivot: number,
    readonly parts: readonly Part[] = [],
  ) {
    this.first = firstFrames(sweeps);
    this.frames = this.first[sweeps.length];
  }

  get cells(): number {
    return this.parts.reduce((end, { offset, term }) => Math.max(end, offset + term.cells), 2 * this.frames);
  }

  withParts(parts: readonly Part[]): ScaleModel {
    return new ScaleModel(this.sweeps, this.pivot, parts);
  }

  /** With k or B free in each frame and smoothed over `degrees`. They start from `values`, or as they are. */
  withCurves(kind: 'scale' | 'decay', degrees: number, values?: Float64Array): ScaleModel {
    const start = kind === 'scale' ? 0 : this.frames;
    const current = values ?? this.table().subarray(start);
    // What is expected beforehand, per root degree and overall. It matters only where the data say nothing.
    const [drift, level] = kind === 'scale' ? [0.1, 10] : [1, 30];
    const curves = this.sweeps.map((sweep, i): Part => {
      const step = degreesPerFrame(sweep);
      return {
        kind,
        term: curve(sweep.frames, { width: degrees / step, drift: drift * Math.sqrt(step), level }),
        offset: start + this.first[i],
        sweeps: [i],
        parameters: current.slice(this.first[i], this.first[i + 1]),
      };
    });
    return this.withParts([...this.parts.filter((part) => part.kind !== kind), ...curves]);
  }

  /** With an absorption surface for each sweep or a modulation surface for each detector, if the data allow any. */
  withSurfaces(kind: 'absorption' | 'modulation', term: Term): ScaleModel | undefined {
    const sharing = new Map<string, number[]>();
    this.sweeps.forEach(({ mounting, detectorSize, frames, step }, i) => {
      const wide = mounting && frames * Math.abs(step) >= LEAST_ABSORPTION_DEGREES;
      const key = kind === 'modulation' ? detectorSize?.join() : wide && String(i);
      if (key) sharing.set(key, [...(sharing.get(key) ?? []), i]);
    });
    if (sharing.size === 0 || sharing.size > MOST_SURFACES) return undefined;
    // A surface that replaces another takes its place in the table, and is fitted afresh.
    const start = this.parts.find((part) => part.kind === kind)?.offset ?? this.cells;
    const surfaces = [...sharing.values()].map((sweeps, i): Part => ({
      kind,
      term,
      offset: start + i * term.cells,
      sweeps,
      parameters: new Float64Array(term.size),
    }));
    return this.withParts([...this.parts.filter((part) => part.kind !== kind), ...surfaces]);
  }

  table(): Float64Array {
    const table = new Float64Array(this.cells);
    for (const { term, parameters, cells = [], offset } of this.parts)
      table.set(term.form.shape === 'curve' ? parameters : cells, offset);
    return table;
  }

  /** With the parameters of all the parts, end to end, and the table that they give. */
  withFitted(parameters: Float64Array, table: Float64Array): ScaleModel {
    let end = 0;
    return this.withParts(
      this.parts.map((part) => {
        end += part.term.size;
        const cells = table.subarray(part.offset, part.offset + part.term.cells);
        return { ...part, parameters: parameters.subarray(end - part.term.size, end), cells };
      }),
    );
  }

  /** What the engines take. */
  forEngines({ a, b, c }: ErrorModel): { params: ModelParams; inputs: { terms: Float32Array; surfaces: Int32Array } } {
    this.tables ??= { terms: new Float32Array(this.table()), surfaces: this.surfaceStarts() };
    return { params: { pivot: this.pivot, a, b, c }, inputs: this.tables };
  }

  private surfaceStarts(): Int32Array {
    const surfaces = new Int32Array(2 * this.frames);
    for (const { kind, sweeps, offset } of this.parts) {
      const slot = ['absorption', 'modulation'].indexOf(kind);
      for (const i of slot < 0 ? [] : sweeps)
        for (let frame = this.first[i]; frame < this.first[i + 1]; frame++) surfaces[2 * frame + slot] = offset;
    }
    return surfaces;
  }

  /** Each frame's scale at 1/d² = 0 and its B, with G = scale·exp(−B/2d²) before the surfaces. */
  frameScales(): { scale: Float64Array; b: Float64Array } {
    const table = this.table();
    const b = table.slice(this.frames, 2 * this.frames);
    return { scale: b.map((value, frame) => exp(table[frame] + (value * this.pivot) / 2)), b };
  }

  /**
   * Equivalents cannot tell an overall scale or B. This takes the least damaged of the `used` frames as B = 0, so that
   * the merged intensities are the fresh crystal's, and makes the geometric mean of their scales 1.
   */
  normalised(used: (frame: number) => boolean): ScaleModel {
    const table = this.table();
    const frames = Array.from({ length: this.frames }, (_, frame) => frame).filter(used);
    if (frames.length === 0) return this;
    const b = frames.reduce((least, frame) => Math.min(least, table[this.frames + frame]), Infinity);
    const k =
      sumOf(frames.map((frame) => table[frame] + ((table[this.frames + frame] - b) * this.pivot) / 2)) / frames.length;
    const shifts: Partial<Record<Part['kind'], number>> = { scale: k, decay: b };
    return this.withParts(
      this.parts.map((part) => ({
        ...part,
        parameters: part.parameters.map((value) => value - (shifts[part.kind] ?? 0)),
      })),
    );
  }
}
