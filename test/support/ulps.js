// Errors of the portable functions in units in the last place.
import { exponentOf } from '../../dist/numeric/math-bits.js';
import * as math from '../../dist/numeric/math.js';

/** The largest error of each function over a table from tools/math-reference.py. */
export function largestErrors(table) {
  const errors = {};
  for (const line of table.trim().split('\n')) {
    const [name, ...fields] = line.split(',');
    const [x, y, value, remainder] = fields.map(Number);
    const spacing = 2 ** (Math.max(exponentOf(Math.abs(value)), -1022) - 52);
    errors[name] = Math.max(errors[name] ?? 0, Math.abs((math[name](x, y) - value) / spacing - remainder));
  }
  return errors;
}

/** The largest error of expf or logf over every `stride`th float32. Double precision is reference enough. */
export function largestSingleError(name, stride) {
  const [single, reference] = [math[name], Math[name.slice(0, -1)]];
  const bits = new Uint32Array(1);
  const x = new Float32Array(bits.buffer);
  let largest = 0;
  for (let pattern = 0; pattern < 2 ** 32; pattern += stride) {
    bits[0] = pattern;
    const [value, exact] = [single(x[0]), reference(x[0])];
    if (!Number.isFinite(Math.fround(exact)) && Object.is(value, Math.fround(exact))) continue;
    largest = Math.max(largest, Math.abs(value - exact) / 2 ** (Math.max(exponentOf(Math.abs(exact)), -126) - 23));
  }
  return largest;
}
