// From the text of --pdf to a normalised density.
import { InputError } from '../../base/errors.js';
import type { Expr } from '../../formula/expression.js';
import type { Vector } from '../../numeric/matrix.js';
import type { Runtime } from '../../runtime/runtime.js';
import { allAssignmentsOf, type Assignment, assignmentsOf, numbersOf } from '../model/assignments.js';
import { type NamedColumn, type Names, refuse, type Source, sourceOf } from '../model/names.js';
import type { ModelOptions, PdfOptions } from '../options.js';
import { Computation } from '../stages/computation.js';
import { Points } from '../stages/points.js';
import { valuesAtPoints } from '../stages/stages.js';
import { Arguments, type Builder, type ShapeKind } from './arguments.js';
import { ASYMMETRIC_PEAKS } from './asymmetric-peaks.js';
import { BACKGROUNDS } from './backgrounds.js';
import { COMPOSITES } from './composites.js';
import { CONVOLUTIONS } from './convolution.js';
import type { LoadedShapes } from './histogram-data.js';
import { HISTOGRAMS } from './histogram.js';
import { LANDAU } from './landau.js';
import { MIXING } from './mixing.js';
import { MORPHS } from './morph.js';
import { PEAKS } from './peaks.js';
import { isWithin, regionOf, restricted } from './region.js';
import { SERIES } from './series.js';
import { densityOf, type Interval, type Shape, type Workshop } from './shape.js';
import { TEMPLATES } from './template.js';
import { THREE_BODY } from './three-body.js';

const SHAPES: ReadonlyMap<string, ShapeKind> = new Map(
  Object.entries({
    ...PEAKS,
    ...ASYMMETRIC_PEAKS,
    ...LANDAU,
    ...BACKGROUNDS,
    ...SERIES,
    ...HISTOGRAMS,
    ...TEMPLATES,
    ...MORPHS,
    ...COMPOSITES,
    ...CONVOLUTIONS,
    ...THREE_BODY,
    ...MIXING,
  }),
);
// crystal_ball and CrystalBall are crystalBall.
const plainName = (name: string): string => name.replaceAll('_', '').toLowerCase();
const BY_PLAIN_NAME = new Map([...SHAPES].map(([name, kind]) => [plainName(name), kind]));
for (const [alias, name] of Object.entries({
  sum: 'add',
  composition: 'compose',
  convolution: 'convolve',
  smoothedhistogram: 'histogram',
  voigt: 'voigtian',
  gauss: 'gaussian',
  chebychev: 'chebyshev',
  bifurgauss: 'bifurcatedGaussian',
  doublesidedcrystalball: 'doubleCrystalBall',
}))
  BY_PLAIN_NAME.set(alias, SHAPES.get(name) as ShapeKind);

export interface Density extends Workshop {
  shape: Shape;
  value: Expr;
  /** The observables, and then the columns that it is conditional on. */
  columns: NamedColumn[];
  /** Of each column with a --range, the intervals that are kept. `ranges` has their outer ends. */
  intervals: ReadonlyMap<Expr, readonly Interval[]>;
}

export const rangeNames = ({ range }: PdfOptions): string[] => assignmentsOf('range', range).map(({ name }) => name);

/** In rising order, with those that touch or overlap joined. */
function joined(intervals: readonly Interval[]): Interval[] {
  const result: [number, number][] = [];
  for (const [low, high] of intervals.toSorted((a, b) => a[0] - b[0] || 0)) {
    const last = result.at(-1);
    if (last && low <= last[1]) last[1] = Math.max(last[1], high);
    else result.push([low, high]);
  }
  return result;
}

function intervalOf(assignment: Assignment): Interval {
  const [low = -Infinity, high = Infinity] = numbersOf(assignment, 'X=LO:HI', [2]);
  if (!(low < high)) throw new InputError(`${assignment.shown}: LO must be below HI`);
  return [low, high];
}

function intervalsBy<Key>({ range }: PdfOptions, keyOf: (assignment: Assignment) => Key): Map<Key, Interval[]> {
  const intervals = new Map<Key, Interval[]>();
  for (const assignment of allAssignmentsOf('range', range)) {
    const interval = intervalOf(assignment);
    const key = keyOf(assignment);
    intervals.set(key, joined([...(intervals.get(key) ?? []), interval]));
  }
  return intervals;
}

export const intervalsByName = (options: PdfOptions): Map<string, Interval[]> =>
  intervalsBy(options, ({ name }) => name);

const intervalsOf = (names: Names, options: PdfOptions): Map<Expr, Interval[]> =>
  intervalsBy(options, ({ name, shown }) => {
    const column = names.column(name);
    if (!column) throw new InputError(`${shown}: there is no such column; ${names.advice(name, true)}`);
    return column.symbol;
  });

/** A convolution builds its line twice, the first time in outline, so the work doubles with each one inside another. */
const MOST_NESTED_OUTLINES = 6;

function builderOn(workshop: Workshop, outlines = 0): Builder {
  const { names, computation } = workshop;
  const kindOf = ({ tree }: Source): ShapeKind | undefined =>
    tree.kind === 'call' ? BY_PLAIN_NAME.get(plainName(tree.name)) : undefined;
  // A named shape that is used twice is integrated once.
  const built = new Map<Source['tree'], [Shape['box'], Shape]>();
  const builder: Builder = {
    ...workshop,
    isShape: (source) => names.resolved(source, (defined) => kindOf(defined) !== undefined),
    outline(source, box) {
      if (outlines === MOST_NESTED_OUTLINES)
        refuse(source, `convolutions are nested too deeply: ${MOST_NESTED_OUTLINES} levels are the most`);
      const apart = { ...workshop, computation: new Computation(computation.runtimes, computation.free) };
      return builderOn(apart, outlines + 1).shape(source, box);
    },
    shape: (source, box) =>
      names.resolved(source, (defined) => {
        const kind =
          kindOf(defined) ?? refuse(defined, `a shape belongs here. There are: ${[...SHAPES.keys()].join(', ')}`);
        if (built.get(defined.tree)?.[0] !== box)
          built.set(defined.tree, [box, kind.build(new Arguments(builder, defined, box, kind.signature))]);
        return built.get(defined.tree)?.[1] as Shape;
      }),
  };
  return builder;
}

function densityFrom(workshop: Workshop, shape: Shape, intervals: Density['intervals']): Density {
  const { names } = workshop;
  const value = densityOf(workshop, shape);
  const observables = shape.observables.flatMap((symbol) => names.columnsIn([symbol]));
  return { ...workshop, shape, value, intervals, columns: [...new Set([...observables, ...names.columnsIn([value])])] };
}

/** It is normalised over the outer ends of the ranges, until `keptBy` narrows that. */
export function buildDensity(
  runtimes: readonly Runtime[],
  names: Names,
  options: ModelOptions & PdfOptions,
  loaded: LoadedShapes,
): Density {
  if (options.pdf === undefined) throw new InputError('there is no model: give --pdf, or --model with a file');
  const computation = new Computation(
    runtimes,
    names.free.map(({ symbol }) => symbol),
    options.accuracy,
  );
  const intervals = intervalsOf(names, options);
  const workshop: Workshop = {
    names,
    computation,
    ranges: new Map([...intervals].map(([symbol, all]) => [symbol, [all[0][0], all[all.length - 1][1]]])),
    categories: new Map(),
    windows: new Map(),
    loaded,
    uncertain: new Set(),
    fitFractions: [],
  };
  names.special = (call, text) =>
    BY_PLAIN_NAME.has(plainName(call.name))
      ? refuse({ tree: call, text }, `${call.name} is a shape, and a number belongs here`)
      : undefined;
  const shape = builderOn(workshop).shape(sourceOf(options.pdf), new Map());
  if (shape.total && computation.isPerItem(shape.total)) throw new InputError('a yield may not depend on a column');
  return densityFrom(workshop, shape, intervals);
}

/** The ranges as tests on a row. */
export const rangeTestsOf = ({ intervals }: Density): Expr[] =>
  [...intervals].map(([symbol, all]) => isWithin(symbol, all));

/** The density of the events that pass the tests. */
export function keptBy(density: Density, tests: readonly Expr[]): Density {
  const { names, shape, columns, computation, intervals } = density;
  const region = regionOf(
    names,
    shape,
    columns.map(({ symbol }) => symbol),
    tests,
  );
  if (region.length === 0) return density;
  const kept = densityFrom(density, restricted(shape, region), intervals);
  const parts = (kept.shape.components ?? []).flatMap(({ share, density }) => [share, density]);
  computation.keepApproximationsOf([kept.value, ...parts]);
  return kept;
}

/** The density and then each component's part of it. */
export function partsAt(density: Density, values: Vector, columns: readonly Float64Array[]): Promise<Float64Array[]> {
  const points = new Points(
    density.computation,
    density.columns.map(({ symbol }) => symbol),
  );
  points.fill(new Map(density.columns.map(({ symbol }, j) => [symbol, columns[j]])), columns[0].length);
  const parts = (density.shape.components ?? []).map(({ share, density }) => share.mul(density));
  return valuesAtPoints('fitting.density', points, [density.value, ...parts])({ values });
}
