// The working reflections as every target lays them out, and how much they tell of F_calc.
import { square, range } from '../../numeric/linalg.js';
import { exp } from '../../numeric/math.js';
import { type ReflectionData, workingRows, pickRows } from '../reflections.js';
import { inverted } from '../restraints/restraint-list.js';
import type { Information } from './parts.js';

/**
 * The mask stands still within a macro-cycle, but follows the atoms into the next, and so takes back much of what their
 * moves gained at low resolution. Unless those terms count less, surface side chains wander after errors in the solvent
 * model. Babinet's factor 1 − k·exp(−B·s²/4), with these k and B, is what is left of a move.
 */
const BABINET = { k: 0.4, b: 140 };
/** The information about F_calc is summed in this many shells of equal width in 1/d². */
const SHELLS = 24;
/** No Miller index reaches this. */
const INDEX_LIMIT = 1024;

/** The working set in the order of the spectrum, where h runs fastest, so that neighbours share cache lines. */
function rowsInSpectrumOrder(data: ReflectionData): Int32Array {
  const sortedBy = (rows: Int32Array, axis: number): Int32Array => {
    const keys = rows.map((r) => data.hkl[3 * r + axis] + INDEX_LIMIT);
    return inverted(keys, 2 * INDEX_LIMIT).items.map((i) => rows[i]);
  };
  return sortedBy(sortedBy(workingRows(data), 1), 2);
}

export class WorkingSet {
  readonly rows: Int32Array;
  readonly hkl: Int32Array;
  /** Each reflection's place among `rows`, or −1 if it is free. */
  readonly places: Int32Array;
  /** Each reflection's variance is multiplied by this. See `BABINET`. */
  readonly inflation: Float32Array;

  constructor(private readonly data: ReflectionData) {
    this.rows = rowsInSpectrumOrder(data);
    this.hkl = pickRows(data, this.rows).hkl;
    this.places = new Int32Array(data.count).fill(-1);
    for (let i = 0; i < this.rows.length; i++) this.places[this.rows[i]] = i;
    this.inflation = new Float32Array(data.s2.map((x) => 1 / square(1 - BABINET.k * exp((-BABINET.b * x) / 4))));
  }

  /** Sums what `visit` gives for each working reflection and its place. */
  information(visit: (r: number, place: number) => number): Information {
    const { s2, dMin, spaceGroup } = this.data;
    const { places } = this;
    const unique = new Float64Array(SHELLS);
    for (let r = 0; r < places.length; r++)
      if (places[r] >= 0) unique[Math.min(SHELLS - 1, Math.floor(SHELLS * s2[r] * dMin * dMin))] += visit(r, places[r]);
    // An atom enters each reflection once for each operator, and centring adds those copies in phase.
    const copies = square(spaceGroup.operators.length) / spaceGroup.primitiveOperators;
    const middles = range(SHELLS).map((shell) => (shell + 0.5) / (SHELLS * square(dMin)));
    return { s2: middles, totals: unique.map((value) => copies * value) };
  }
}
