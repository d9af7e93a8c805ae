// Scattering by phonons: incoherent from a density of states, and coherent from modes on a grid of wave vectors.
import { type Expr, real, select } from '../../../formula/expression.js';
import { f } from '../../../formula/formula.js';
import { square, sum } from '../../../numeric/linalg.js';
import { determinant, fromColumns, inverse, row, type Vec3 } from '../../../numeric/vec3.js';
import { isVector } from '../../instrument.js';
import type { Ray } from '../../ray.js';
import { count, data, demand, flag, notNegative, positive } from '../../settings.js';
import { BOLTZMANN, K2V, KS2E, NEUTRON_MASS, VS2E } from '../../units.js';
import { dot, times, type Vector, vectorOf } from '../../vector.js';
import { defineLaw, type Scattering } from '../law.js';
import { anyAngle, anyUnitVector, COEFFICIENTS, drawOnMode, drawQ, transfer, waveNumbers } from './draws.js';
import { phononSpectra, spectraOfOrders } from './phonon-spectra.js';
import { isNumbers, type Numbers, onGrid } from './tables.js';

const LATTICE = { energies: data(), density: data(), temperature: positive(300) };
const MOST_PHONONS = 30;
/** In meV. The intensity of an acoustic mode has a pole at each Bragg peak, which a grid cannot follow below this. */
const SOFTEST_MODE = 0.01;

const incoherentElastic = defineLaw({
  type: 'IncoherentElastic',
  parameters: { ...COEFFICIENTS, core: notNegative() },
  make: (settings) => ({
    ...settings,
    scatter(ray, speed) {
      const cosine = anyAngle(ray);
      return { cosine, weight: f`exp(-${ray.number(settings.core)} * 2 * (${speed} / ${K2V})^2 * (1 - ${cosine}))` };
    },
  }),
});

/** S(Q,E) = Σ exp(−2W) (2W)ⁿ/n! · Aₙ(E), over n from `first` to `last`. With `dEf`, only final energies near `Ef` are drawn. */
const incoherentPhonons = defineLaw({
  type: 'IncoherentPhonons',
  parameters: {
    ...COEFFICIENTS,
    ...LATTICE,
    mass: positive(),
    first: count(1),
    last: { ...count(1), most: MOST_PHONONS },
    Qmax: positive(Infinity),
    Emax: positive(Infinity),
    Ef: notNegative(0),
    dEf: notNegative(0),
  },
  make(settings) {
    const { first, last } = settings;
    demand(first <= last, `first (${first}) must be at most last (${last})`);
    const spectra = phononSpectra(settings.energies, settings.density, settings.mass, settings.temperature);
    const table = spectraOfOrders(spectra, first, last);

    function S(ray: Ray, squaredQ: Expr, E: Expr): Expr {
      const { core, highest, step } = ray.numbers(spectra);
      const [read, width] = [ray.table(table), ray.number(table.length / (last - first + 1))];
      const place = E.add(highest.mul(last)).div(step);
      let [poisson, all] = [core.mul(squaredQ).neg().exp(), real(0)];
      for (let order = 1; order <= last; order++) {
        poisson = poisson.mul(core.mul(squaredQ)).div(order);
        const ofOrder = (node: Expr): Expr => read(node.add(width.mul(order - first)));
        if (order >= first) all = all.add(poisson.mul(onGrid(ofOrder, [width], [place])));
      }
      return all;
    }

    return {
      ...settings,
      scatter(ray, speed) {
        const { Qmax, Emax, Ef, dEf } = ray.numbers(settings);
        const [Ei, reach] = [speed.square().mul(VS2E), ray.number(last * spectra.highest)];
        let [low, high] = [reach.neg(), reach.min(Emax).min(Ei)];
        if (settings.dEf)
          [low, high] = [low.max(f`${Ei} - ${Ef} - ${dEf} / 2`), high.min(f`${Ei} - ${Ef} + ${dEf} / 2`)];
        const width = high.sub(low).max(0);
        const [E, cosine] = [low.add(width.mul(ray.uniform())), anyAngle(ray)];
        const [ki, kf] = waveNumbers(speed, E);
        const squaredQ = f`${ki}^2 + ${kf}^2 - 2 * ${ki} * ${kf} * ${cosine}`;
        const weight = f`${width} * ${kf} / ${ki} * ${S(ray, squaredQ, E)}`;
        return { cosine, speed: kf.mul(K2V), weight: select(squaredQ.le(Qmax.square()), weight, 0) };
      },
    };
  },
});

/** Its position is in Å, its coherent scattering length in fm, and its mass in daltons. */
export interface PhononAtom {
  position: Vec3;
  length: number;
  mass: number;
}

/** A crystal's modes on a grid that spans one reciprocal cell, with a node at both ends of each edge. */
export interface ModeGrid {
  /** The cell's three edges, in 1/Å. */
  edges: Vec3[];
  sizes: Vec3;
  /** In meV, as [node][branch]. */
  energies: Numbers;
  /** As [node][branch][atom][x, y, z][real, imaginary]. */
  polarisations: Numbers;
}

function checkedCrystal(atoms: unknown, modes: unknown): { atoms: PhononAtom[]; modes: ModeGrid } {
  const isAtom = (atom: PhononAtom): boolean =>
    isVector(atom?.position) && Number.isFinite(atom.length) && atom.mass > 0;
  demand(
    Array.isArray(atoms) && atoms.length > 0 && atoms.every(isAtom),
    'each atom needs a position, length and mass',
  );
  const { edges, sizes, energies, polarisations } = (modes ?? {}) as ModeGrid;
  const spansCell =
    edges?.length === 3 && edges.every(isVector) && determinant(fromColumns(edges[0], edges[1], edges[2]));
  demand(spansCell, 'the modes need the three edges of a reciprocal cell');
  demand(
    isVector(sizes) && sizes.every((size) => Number.isInteger(size) && size > 1),
    'the modes need three sizes from 2',
  );
  const listed = sizes[0] * sizes[1] * sizes[2] * 3 * atoms.length;
  demand(
    isNumbers(energies) &&
      energies.length === listed &&
      isNumbers(polarisations) &&
      polarisations.length === 6 * listed * atoms.length,
    `the modes must be those of ${atoms.length} atoms on a grid of ${sizes.join(' × ')}`,
  );
  return { atoms, modes: { edges, sizes, energies, polarisations } };
}

/** One branch, drawn at random, as the kernel reads it. */
interface Branch {
  energy(Q: Vector): Expr;
  /** |Σ b/√m · (Q·e) exp(iQ·r)|² over Σ b², for the mode at the nearest node, in 1/(Å² dalton). */
  structure(Q: Vector): Expr;
}

function drawBranch(ray: Ray, atoms: readonly PhononAtom[], modes: ModeGrid): Branch {
  const branches = 3 * atoms.length;
  const branch = ray.uniform().mul(branches).floor();
  const toCell = inverse(fromColumns(modes.edges[0], modes.edges[1], modes.edges[2]));
  const rows = [0, 1, 2].map((i) => vectorOf((j) => ray.number(row(toCell, i)[j])));
  const sizes = modes.sizes.map((size) => ray.number(size));
  const placeOf = (Q: Vector): Expr[] =>
    rows.map((along, i) => dot(along, Q).sub(dot(along, Q).floor()).mul(sizes[i].sub(1)));
  const [energies, polarisations] = [modes.energies, modes.polarisations].map((values) => ray.table(values));
  const sites = ray.table(atoms.flatMap(({ position, length, mass }) => [...position, length / Math.sqrt(mass)]));
  const coherent = ray.number(sum(atoms.map(({ length }) => square(length))));
  return {
    energy: (Q) => onGrid((node) => energies(node.mul(branches).add(branch)), sizes, placeOf(Q)),
    structure(Q) {
      const node = placeOf(Q).reduce((outer, place, i) => outer.mul(sizes[i]).add(place.add(0.5).floor()), real(0));
      const mode = node.mul(branches).add(branch);
      const [inPhase, outOfPhase, norm] = [0, 0, 0].map((zero) => ray.variable(zero));
      ray.loop(atoms.length, (atom) => {
        const start = mode.mul(atoms.length).add(atom).mul(6);
        const [re, im] = [0, 1].map((part) => vectorOf((i) => polarisations(start.add(2 * i + part))));
        const phase = dot(
          Q,
          vectorOf((i) => sites(atom.mul(4).add(i))),
        );
        const [a, b, amplitude] = [dot(Q, re), dot(Q, im), sites(atom.mul(4).add(3))];
        inPhase.value = f`${inPhase.value} + ${amplitude} * (${a} * cos(${phase}) - ${b} * sin(${phase}))`;
        outOfPhase.value = f`${outOfPhase.value} + ${amplitude} * (${a} * sin(${phase}) + ${b} * cos(${phase}))`;
        norm.value = norm.value.add(dot(re, re)).add(dot(im, im));
      });
      const squared = f`${inPhase.value}^2 + ${outOfPhase.value}^2`;
      return select(norm.value.gt(0), squared.div(norm.value.mul(coherent)), 0);
    },
  };
}

/** One phonon, in a powder or a single crystal. The density of states gives the Debye–Waller factor, which all atoms share. */
const coherentPhonons = defineLaw({
  type: 'CoherentPhonons',
  parameters: { ...COEFFICIENTS, ...LATTICE, atoms: data(), modes: data(), powder: flag(1) },
  make(settings) {
    const { atoms, modes } = checkedCrystal(settings.atoms, settings.modes);
    const mass = sum(atoms.map((atom) => atom.mass)) / atoms.length;
    const { core } = phononSpectra(settings.energies, settings.density, mass, settings.temperature);
    const highest = Float64Array.from(modes.energies).reduce((a, b) => Math.max(a, b));

    /** Counted for every branch, as only one is drawn. */
    function strength(ray: Ray, branch: Branch, Q: Vector, E: Expr): Expr {
      const bose = f`1 / (${E} * (1 - exp(-${E} / ${ray.number(BOLTZMANN * settings.temperature)})))`;
      const damping = dot(Q, Q).mul(ray.number(-core)).exp();
      const value = f`${3 * atoms.length * KS2E * NEUTRON_MASS} * ${branch.structure(Q)} * ${bose} * ${damping}`;
      return select(E.abs().gt(SOFTEST_MODE), value, 0);
    }

    function inPowder(ray: Ray, speed: Expr): Scattering {
      const branch = drawBranch(ray, atoms, modes);
      const [ki, fastest] = waveNumbers(speed, ray.number(-highest));
      const [size, share] = drawQ(ray, ki, real(0), ki.add(fastest));
      const Q = times(anyUnitVector(ray), size);
      const E = branch.energy(Q).mul(select(ray.uniform().lt(0.5), 1, -1));
      return transfer(waveNumbers(speed, E), size, strength(ray, branch, Q, E).mul(share).mul(2));
    }

    function inCrystal(ray: Ray, speed: Expr): Scattering {
      const branch = drawBranch(ray, atoms, modes);
      // Beyond the highest mode, so that one that is flat there still changes the mismatch's sign.
      const reach = ray.number(1.01 * highest);
      const sign = select(ray.uniform().lt(0.5), 1, -1);
      return drawOnMode(ray, speed, {
        Emin: reach.mul(sign).min(0),
        Emax: reach.mul(sign).max(0),
        mismatch: (Q, E) => E.abs().sub(branch.energy(Q)),
        strength: (Q, E) => strength(ray, branch, Q, E).mul(2),
      });
    }

    return { ...settings, scatter: settings.powder ? inPowder : inCrystal };
  },
});

export const PHONON_LAWS = [incoherentElastic, incoherentPhonons, coherentPhonons];
