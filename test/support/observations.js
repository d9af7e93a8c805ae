// Made-up unmerged intensities with known truth, for tests and benchmarks. No images: Ewald geometry, Wilson's
// statistics and Gaussian noise.
import { ReflectionSymmetry, findSpaceGroup } from '../../dist/crystal/space-group.js';
import { basisOfCell } from '../../dist/crystal/unit-cell.js';
import { apply, inverse, multiply, rotation, unit } from '../../dist/numeric/vec3.js';

const DEGREE = Math.PI / 180;
export const DETECTOR = { size: 2000, distance: 700 };

/** A fast seeded stream of numbers in (0, 1). */
export function stream(seed) {
  const uniform = () => {
    seed = (seed + 0x9e3779b9) | 0;
    let x = Math.imul(seed ^ (seed >>> 16), 0x21f0aaad);
    x = Math.imul(x ^ (x >>> 15), 0x735a2d97);
    return (((x ^ (x >>> 15)) >>> 0) + 0.5) / 2 ** 32;
  };
  return { uniform, normal: () => Math.sqrt(-2 * Math.log(uniform())) * Math.cos(2 * Math.PI * uniform()) };
}

/** The true intensity of any index of a made-up crystal, before the fall-off with resolution. */
function structure(symmetry, seed, anomalous) {
  return (index) => {
    if (symmetry.isAbsent(index)) return 0;
    const { hkl, isym } = symmetry.toAsu(index);
    const { uniform, normal } = stream(Math.imul((hkl[0] * 1009 + hkl[1]) * 1013 + hkl[2], 0x2c1b3c6d) ^ seed);
    if (symmetry.isCentric(hkl)) return symmetry.epsilon(hkl) * normal() ** 2;
    const amplitude = Math.sqrt(-Math.log(uniform())) + (isym % 2 ? anomalous : -anomalous) * normal();
    return symmetry.epsilon(hkl) * amplitude ** 2;
  };
}

/**
 * Observations as `mergeObservations` takes them, about the x axis with the beam along −z. `truth` has each row's
 * intensity before any scale, and `zeta` and `d` its geometry. `effect({ z, inverseDSquared, direction, x, y })` is the
 * scale, with the diffracted beam's direction in the crystal. It is also given the `index`, as are `background`, a factor on
 * the noise's variance, and `change(truth, place, intensityOf)`, which stands for what no scale describes.
 */
export async function makeObservations(options) {
  const { cell, spaceGroup, dMin = 2.5, frames = 120, step = 1, start = 0, wavelength = 1, seed = 1 } = options;
  const { structureSeed = 1, strength = 5000, wilsonB = 15, noise = 8, relativeError = 0.02, anomalous = 0 } = options;
  const {
    effect = () => 1,
    change = (truth) => truth,
    background = () => 1,
    twin,
    turn = rotation(unit([3, -5, 4]), 0.9),
  } = options;
  const symmetry = new ReflectionSymmetry(await findSpaceGroup(spaceGroup));
  const centring = symmetry.group.operators.filter(({ triplet }) => /^x[^,]*,y[^,]*,z/.test(triplet));
  const single = structure(symmetry, structureSeed, anomalous);
  const intensityOf = twin
    ? (h) => (1 - twin.fraction) * single(h) + twin.fraction * single(apply(twin.law, h))
    : single;
  const orientation = multiply(turn, inverse(basisOfCell(cell)));
  const { normal } = stream(seed);
  const [limitH, limitK, limitL] = cell.map((length) => Math.floor(length / dMin));
  const room = Math.ceil(8 * limitH * limitK * limitL * 0.65 * ((frames * step) / 180)) + 2000;
  const hkl = new Int32Array(3 * room);
  const names = ['intensity', 'sigma', 'z', 'x', 'y', 'truth', 'zeta', 'd'];
  const columns = Object.fromEntries(names.map((name) => [name, new Float32Array(room)]));
  let rows = 0;

  const observe = (index, p, inverseDSquared, truth, angle) => {
    const [c, s] = [Math.cos(angle), Math.sin(angle)];
    const ray = [p[0] * wavelength, (c * p[1] - s * p[2]) * wavelength, (s * p[1] + c * p[2]) * wavelength - 1];
    const [x, y] = [ray[0], -ray[1]].map((across) => DETECTOR.size / 2 - (DETECTOR.distance * across) / ray[2]);
    const zeta = -ray[1] / Math.hypot(ray[0], ray[1]);
    if (Math.abs(zeta) < 0.1) return;
    const direction = [ray[0], c * ray[1] + s * ray[2], c * ray[2] - s * ray[1]];
    for (let z = ((((angle / DEGREE - start) % 360) + 360) % 360) / step; z < frames; z += 360 / step) {
      const place = { index, z, inverseDSquared, direction, x, y };
      const expected = change(truth, place, single) * effect(place);
      const sigma = Math.sqrt(Math.max(0, expected) + noise * noise * background(place));
      const values = [
        expected * (1 + relativeError * normal()) + sigma * normal(),
        sigma,
        z,
        x,
        y,
        truth,
        zeta,
        inverseDSquared ** -0.5,
      ];
      hkl.set(index, 3 * rows);
      names.forEach((name, i) => (columns[name][rows] = values[i]));
      rows++;
    }
  };
  for (let h = -limitH; h <= limitH; h++) {
    for (let k = -limitK; k <= limitK; k++) {
      for (let l = -limitL; l <= limitL; l++) {
        const index = [h, k, l];
        const p = apply(orientation, index);
        const inverseDSquared = p[0] * p[0] + p[1] * p[1] + p[2] * p[2];
        const reach = (inverseDSquared * wavelength) / 2 / Math.hypot(p[1], p[2]);
        if (!(reach < 1) || inverseDSquared > dMin ** -2) continue;
        if (centring.some(({ translation: t }) => (h * t[0] + k * t[1] + l * t[2]) % 24 !== 0)) continue;
        const truth = strength * Math.exp((-wilsonB * inverseDSquared) / 2) * intensityOf(index);
        for (const side of [1, -1])
          observe(index, p, inverseDSquared, truth, Math.atan2(p[1], p[2]) + side * Math.acos(reach));
      }
    }
  }
  return {
    cell,
    spaceGroup: { P: 'P1', C: 'C1', I: 'I1', F: 'F1', R: 'R3' }[symmetry.group.centring],
    sweeps: [{ frames, start, step, wavelength }],
    orientation,
    hkl: hkl.subarray(0, 3 * rows),
    ...Object.fromEntries(names.map((name) => [name, columns[name].subarray(0, rows)])),
  };
}

/** The same observations in another basis, h′ = change·h, with nothing said of their symmetry. */
export function reindexed(observations, change) {
  const hkl = new Int32Array(observations.hkl.length);
  for (let at = 0; at < hkl.length; at += 3)
    hkl.set(apply(change, observations.hkl.subarray(at, at + 3)).map(Math.round), at);
  const [a, b, c] = [0, 3, 6].map((at) => multiply(change, basisOfCell(observations.cell)).slice(at, at + 3));
  const angle = (u, v) => Math.acos(unit(u).reduce((sum, value, i) => sum + value * unit(v)[i], 0)) / DEGREE;
  const cell = [...[a, b, c].map((axis) => Math.hypot(...axis)), angle(b, c), angle(a, c), angle(a, b)];
  return {
    ...observations,
    hkl,
    cell,
    spaceGroup: 'P1',
    orientation: multiply(observations.orientation, inverse(change)),
  };
}
