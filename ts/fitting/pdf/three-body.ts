// Dalitz plots: coherent and incoherent sums of resonances, and vetoes. A resonance of fixed mass and width is
// computed once for each event, and the integrals of such resonances' products once in all.
import { type Expr, real, select, total } from '../../formula/expression.js';
import { substitute } from '../../formula/graph.js';
import { range, square } from '../../numeric/linalg.js';
import { refuse, type Source } from '../model/names.js';
import { integrateProducts } from '../stages/quadrature.js';
import type { Arguments, ShapeKind } from './arguments.js';
import { type Complex, complex, norm, plus, times } from './complex.js';
import { multiplied } from './composites.js';
import { type Decay, limitsAt, type Pair, pairMass, resonanceAmplitude } from './kinematics.js';
import { flatteAmplitude, gounarisSakuraiAmplitude, lassAmplitude } from './line-shapes.js';
import { mayBeNegative } from './negative.js';
import { axesOf, integralOf, type Shape } from './shape.js';

/** A real function as Σ coefficient × basis, with the coefficients shared by all events. */
export type Combination = readonly (readonly [coefficient: Expr, basis: Expr])[];

export interface Plot {
  decay: Decay;
  /** One inside the boundary. */
  boundary: Shape;
  /** The same times any efficiency. */
  efficiency: Shape;
}

const valueOf = (combination: Combination): Expr =>
  total(combination.map(([coefficient, basis]) => coefficient.mul(basis)));

function pairOf(args: Arguments, from: string | Source): Pair {
  const pair = args.constant(from);
  return pair === 12 || pair === 13 || pair === 23 ? pair : args.refuse('a pair is 12, 13 or 23');
}

const COMPLEX_COEFFICIENT = 're, im=0';

/** `coefficients` are the last arguments of the terms, if the call has any. */
export function plotOf(outer: Arguments, coefficients = COMPLEX_COEFFICIENT): Plot {
  const [, args] = outer.inner('decay', { threeBody: 's12, s13, M, m1, m2, m3, radius=1.5' });
  const [parent, m1, m2, m3] = ['M', 'm1', 'm2', 'm3'].map((name) => args.constant(name));
  if (!(parent > m1 + m2 + m3 && Math.min(m1, m2, m3) >= 0)) args.refuse('M must be above the sum of the three masses');
  const reach12 = [square(m1 + m2), square(parent - m3)] as const;
  const box = new Map([
    args.observable('s12', reach12),
    args.observable('s13', [square(m1 + m3), square(parent - m2)]),
  ]);
  const [s12, s13] = box.keys();
  if (!s13) args.refuse('it needs two different observables');
  const limits = limitsAt(s12, parent, [m1, m2, m3]);
  const inside = s12.ge(reach12[0]).and(s12.le(reach12[1])).and(s13.ge(limits[0])).and(s13.le(limits[1]));
  const support = new Map<Expr, readonly [Expr, Expr]>([
    [s12, [real(reach12[0]), real(reach12[1])]],
    [s13, limits],
  ]);
  const decay: Decay = { s12, s13, parent, masses: [m1, m2, m3], radius: args.number('radius') };
  const marks = marksAt(decay, edgesOfTerms(outer, decay, coefficients));
  const boundary: Shape = { observables: [s12, s13], box, raw: real(inside), support, marks, singular: true };
  const plot = { decay, boundary, efficiency: boundary };
  return outer.has('efficiency') ? withEfficiency(outer, plot, outer.shape('efficiency')) : plot;
}

export function withEfficiency(args: Arguments, plot: Plot, factor: Shape): Plot {
  if (factor.observables.some((x) => !plot.efficiency.box.has(x)))
    args.refuse('the efficiency must be of the two squared masses');
  return { ...plot, efficiency: multiplied([plot.efficiency, factor]) };
}

/** Zero outside the boundary, where the resonances may not be finite. */
export const onPlot = ({ efficiency }: Plot, value: Expr): Expr =>
  select(efficiency.raw.ne(0), efficiency.raw.mul(value), 0);

/** Σ weight × first × second. */
export type Quadratic = readonly (readonly [weight: Expr, first: Combination, second: Combination])[];

/** The integral of each form times the efficiency. Weights and coefficients may depend on the parameters. */
export function quadraticIntegrals(args: Arguments, plot: Plot, forms: readonly Quadratic[]): Expr[] {
  const { builder } = args;
  const { computation } = builder;
  const bases = [
    ...new Map(
      forms
        .flat()
        .flatMap(([, first, second]) => [...first, ...second])
        .map(([, basis]) => [basis.key, basis]),
    ).values(),
  ];
  const conditional = builder.names
    .columnsIn([plot.efficiency.raw, ...bases])
    .some(({ symbol }) => !plot.efficiency.box.has(symbol));
  if (conditional || [plot.efficiency.raw, ...bases].some(computation.varies)) {
    const integrands = forms.map((terms) =>
      total(terms.map(([weight, first, second]) => weight.mul(valueOf(first).mul(valueOf(second))))),
    );
    return integrands.map((integrand) =>
      integralOf(builder, { ...plot.efficiency, raw: onPlot(plot, integrand), integral: undefined }),
    );
  }
  const keys = bases.map(({ key }) => key);
  const at = integrateProducts(computation, plot.efficiency.raw, bases, axesOf(plot.efficiency));
  const along = (second: Combination, i: number): Expr =>
    total(second.map(([coefficient, basis]) => coefficient.mul(at(i, keys.indexOf(basis.key)))));
  const between = (first: Combination, second: Combination): Expr =>
    total(first.map(([coefficient, basis]) => coefficient.mul(along(second, keys.indexOf(basis.key)))));
  return forms.map((terms) => total(terms.map(([weight, first, second]) => weight.mul(between(first, second)))));
}

interface Term {
  name: string;
  amplitude: Complex;
  coefficient: Complex;
}

/** The kinds of term in a sum, each with these last arguments. */
const signaturesWith = (coefficients: string): Record<string, string> => ({
  resonance: `pair, mass, width, spin, ${coefficients}`,
  nonResonant: coefficients,
  flatte: `pair, mass, g1, g2, ma, mb, ${coefficients}`,
  gounarisSakurai: `pair, mass, width, ${coefficients}`,
  lass: `pair, mass, width, a, r, ${coefficients}, cutoff=Infinity`,
});

function amplitudeOf(kind: string, args: Arguments, decay: Decay): Complex {
  if (kind === 'nonResonant') return complex(1);
  const pair = pairOf(args, 'pair');
  const mass = args.number('mass');
  if (kind === 'flatte') {
    const [g1, g2, ma, mb] = args.numbers('g1', 'g2', 'ma', 'mb');
    return flatteAmplitude(decay, pair, { mass, g1, g2, second: [ma, mb] });
  }
  const width = args.number('width');
  if (kind === 'gounarisSakurai') return gounarisSakuraiAmplitude(decay, pair, mass, width);
  if (kind === 'lass') {
    const [a, r, cutoff] = args.numbers('a', 'r', 'cutoff');
    return lassAmplitude(decay, pair, { mass, width, a, r, cutoff });
  }
  const spin = args.constant('spin');
  if (!range(3).includes(spin)) args.refuse('the spin must be 0, 1 or 2');
  return resonanceAmplitude(decay, pair, mass, width, spin);
}

function termsOf(outer: Arguments, { decay }: Plot, coefficients: string): Term[] {
  return outer.all('terms').map((source, k) => {
    const [kind, args] = outer.inner(source, signaturesWith(coefficients));
    const [re, im = real(0)] = args.numbers(...coefficients.replace(/=\w+/g, '').split(', '));
    if (outer.builder.names.columnsIn([re, im]).length > 0) args.refuse('a coefficient may not depend on a column');
    const name = source.tree.kind === 'name' ? source.tree.name : `${kind} ${k + 1}`;
    return { name, amplitude: amplitudeOf(kind, args, decay), coefficient: [re, im] };
  });
}

/** Where the integrals over the plot must be cut, for a jump or a cusp at each of these squared masses of a pair. */
function marksAt(decay: Decay, edges: readonly (readonly [Pair, Expr])[]): Map<Expr, Expr[]> {
  const { s12, s13, parent } = decay;
  const [m1, m2, m3] = decay.masses;
  const outer: Expr[] = [];
  const inner: Expr[] = [];
  for (const [pair, edge] of edges) {
    if (pair === 12) outer.push(edge);
    else {
      inner.push(pair === 23 ? pairMass({ ...decay, s13: edge }, 23) : edge);
      // The inner integral has a kink where the edge meets the boundary.
      outer.push(...limitsAt(edge, parent, pair === 13 ? [m1, m3, m2] : [m2, m3, m1]));
    }
  }
  return new Map([
    [s12, outer],
    [s13, inner],
  ]);
}

/** A Flatté term has a cusp at its second threshold, and a LASS term a jump at its cutoff. Mixing also mirrors them. */
function edgesOfTerms(outer: Arguments, decay: Decay, coefficients: string): [Pair, Expr][] {
  const isSymmetric = decay.masses[1] === decay.masses[2];
  return outer.all('terms').flatMap((source): [Pair, Expr][] => {
    const [kind, args] = outer.inner(source, signaturesWith(coefficients));
    if (kind !== 'flatte' && !args.has('cutoff')) return [];
    const edge = (kind === 'flatte' ? args.number('ma').add(args.number('mb')) : args.number('cutoff')).square();
    const pair = pairOf(args, 'pair');
    return (isSymmetric && pair !== 23 ? ([12, 13] as const) : [pair]).map((each) => [each, edge]);
  });
}

export interface Amplitude {
  value: Complex;
  re: Combination;
  im: Combination;
}

function sumOf(terms: readonly Term[]): Amplitude {
  const combined = (parts: (term: Term) => Combination): Combination =>
    terms.flatMap(parts).filter(([, basis]) => !basis.is(0));
  return {
    value: terms.map(({ amplitude, coefficient }) => times(coefficient, amplitude)).reduce(plus),
    re: combined(({ amplitude: [u, v], coefficient: [a, b] }) => [
      [a, u],
      [b.neg(), v],
    ]),
    im: combined(({ amplitude: [u, v], coefficient: [a, b] }) => [
      [b, u],
      [a, v],
    ]),
  };
}

/** Each term's share of the whole plot by itself, before any efficiency or cut. Interference keeps their sum from 1. */
function fitFractionsOf(args: Arguments, plot: Plot, terms: readonly Term[]): { name: string; value: Expr }[] {
  const intensities = [terms, ...terms.map((term) => [term])].map(sumOf).map(intensityOf);
  const [whole, ...parts] = quadraticIntegrals(args, { ...plot, efficiency: plot.boundary }, intensities);
  const fractions = terms.map(({ name }, k) => ({ name, value: parts[k].div(whole) }));
  return [...fractions, { name: 'all terms', value: total(parts).div(whole) }];
}

const intensityOf = ({ re, im }: Amplitude): Quadratic => [
  [real(1), re, re],
  [real(1), im, im],
];

export const COHERENT = 'decay, ...terms, efficiency=';

/** The amplitude of a coherent sum at (s₁₂, s₁₃), and at (s₁₃, s₁₂). */
export function amplitudesOf(args: Arguments, plot: Plot): [Amplitude, () => Amplitude] {
  const terms = termsOf(args, plot, COMPLEX_COEFFICIENT);
  args.builder.fitFractions.push(() => fitFractionsOf(args, plot, terms));
  const { s12, s13, masses } = plot.decay;
  const mirror = (): Amplitude => {
    if (masses[1] !== masses[2]) args.refuse('in mixing, bodies 2 and 3 are charge conjugates, and must have one mass');
    const swapped = substitute(
      terms.flatMap(({ amplitude }) => amplitude),
      new Map([
        [s12, s13],
        [s13, s12],
      ]),
    );
    return sumOf(terms.map((term, k) => ({ ...term, amplitude: [swapped[2 * k], swapped[2 * k + 1]] })));
  };
  return [sumOf(terms), mirror];
}

function dalitzShape(args: Arguments, plot: Plot, value: Expr, terms: Quadratic): Shape {
  return {
    ...plot.efficiency,
    raw: onPlot(plot, value),
    integral: () => quadraticIntegrals(args, plot, [terms])[0],
    signed:
      plot.efficiency.signed ||
      mayBeNegative(
        args.builder,
        terms.map(([weight]) => weight),
      ),
    times: (factor) => dalitzShape(args, withEfficiency(args, plot, factor), value, terms),
  };
}

function coherent(args: Arguments): Shape {
  const plot = plotOf(args);
  const [amplitude] = amplitudesOf(args, plot);
  return dalitzShape(args, plot, norm(amplitude.value), intensityOf(amplitude));
}

function incoherent(args: Arguments): Shape {
  const plot = plotOf(args, 'weight');
  const terms = termsOf(args, plot, 'weight');
  const value = total(terms.map(({ amplitude, coefficient }) => coefficient[0].mul(norm(amplitude))));
  const squares = terms.flatMap(({ amplitude, coefficient }) =>
    amplitude
      .filter((part) => !part.is(0))
      .map((part) => [coefficient[0], [[real(1), part]], [[real(1), part]]] as const),
  );
  return dalitzShape(args, plot, value, squares);
}

function veto(args: Arguments): Shape {
  const { decay, efficiency } = plotOf(args);
  const edges: [Pair, Expr][] = [];
  let raw = efficiency.raw;
  for (const source of args.all('bands')) {
    const items = args.items(source);
    if (items.length !== 3) refuse(source, 'a band is [pair, low, high], in squared masses');
    const [pair, low, high] = [pairOf(args, items[0]), args.number(items[1]), args.number(items[2])];
    const s = pairMass(decay, pair);
    raw = select(s.gt(low).and(s.lt(high)), 0, raw);
    edges.push([pair, low], [pair, high]);
  }
  return { ...efficiency, raw, marks: marksAt(decay, edges) };
}

export const THREE_BODY: Readonly<Record<string, ShapeKind>> = {
  coherent: { signature: COHERENT, build: coherent },
  incoherent: { signature: COHERENT, build: incoherent },
  veto: { signature: 'decay, ...bands=', build: veto },
};
