// The values that a run gives an instrument's parameters, at each point of a scan.
import { range } from '../numeric/linalg.js';
import type { Parameters } from './instr/parameter-values.js';
import type { TraceOptions } from './options.js';
import { type Limits, MOST_OPTIMISED } from './optimise.js';
import { demand } from './settings.js';

const MOST_POINTS = 10_000;

function pairOf(text: unknown): [string, string] {
  const [, name, value] = /^\s*([A-Za-z_]\w*)\s*=([^]*)$/.exec(String(text)) ?? [];
  demand(name, `a parameter is given as NAME=VALUE, not "${text}"`);
  return [name, value];
}

export interface Plan {
  scanned: string[];
  optimised: Limits[];
  points: Parameters[];
}

const numbersIn = (text: string): number[] => text.split(':').map((part) => (part.trim() === '' ? NaN : Number(part)));

function limitsOf([name, text]: [string, string]): Limits {
  const [low, high, ...rest] = numbersIn(text);
  demand(
    low < high && Number.isFinite(high - low) && rest.length === 0,
    `--optimise must be NAME=LOW:HIGH, not ${name}=${text}`,
  );
  return { name, low, high };
}

function stepsOf([name, text]: [string, string]): (number | string)[] {
  const listed = text.split(',').map((value) => value.trim());
  if (listed.length > 1 && listed.length <= MOST_POINTS && listed.every(Boolean)) return listed;
  const [first, last, points, ...rest] = numbersIn(text);
  const isSound =
    Number.isFinite(first + last) &&
    Number.isInteger(points) &&
    points >= 2 &&
    points <= MOST_POINTS &&
    rest.length === 0;
  demand(
    isSound,
    `--scan must be NAME=FIRST:LAST:POINTS or NAME=A,B,C, with 2 to ${MOST_POINTS} points, not ${name}=${text}`,
  );
  // Rounded, so that a point is the very run that its printed value gives.
  return range(points).map((i) => Number(((first * (points - 1 - i) + last * i) / (points - 1)).toPrecision(15)));
}

/** A row of values for each point. */
function together(steps: (number | string)[][]): (number | string)[][] {
  demand(
    steps.every(({ length }) => length === steps[0].length),
    'scanned parameters move together, so they need the same number of points; --grid runs every combination',
  );
  return range(steps[0]?.length ?? 1).map((i) => steps.map((values) => values[i]));
}

/** The last parameter moves fastest. */
function crossed(steps: (number | string)[][]): (number | string)[][] {
  const count = steps.reduce((all, { length }) => all * length, 1);
  demand(count <= MOST_POINTS, `a grid may have at most ${MOST_POINTS} points, not ${count}`);
  return steps.reduce<(number | string)[][]>(
    (rows, values) => rows.flatMap((row) => values.map((value) => [...row, value])),
    [[]],
  );
}

export function planOf({ param = [], assignments = [], scan = [], optimise = [], grid, merit }: TraceOptions): Plan {
  demand(
    typeof param === 'object' && param && [assignments, scan, optimise].every(Array.isArray),
    'param, scan and optimise must be lists',
  );
  const given = [...(Array.isArray(param) ? param.map(pairOf) : Object.entries(param)), ...assignments.map(pairOf)];
  const [scanned, optimised] = [scan.map(pairOf), optimise.map(pairOf).map(limitsOf)];
  const middles = optimised.map(({ name, low, high }): [string, number] => [name, (low + high) / 2]);
  const names = [...given, ...scanned, ...middles].map(([name]) => name);
  const twice = names.find((name, i) => names.indexOf(name) < i);
  demand(twice === undefined, `the parameter ${twice} is given twice`);
  demand(!grid || scanned.length > 0, '--grid needs --scan');
  demand(merit === undefined || optimised.length > 0, '--merit needs --optimise');
  demand(scanned.length === 0 || optimised.length === 0, 'give --scan or --optimise, not both');
  demand(optimised.length <= MOST_OPTIMISED, `at most ${MOST_OPTIMISED} parameters can be optimised`);
  return {
    scanned: scanned.map(([name]) => name),
    optimised,
    points: (grid ? crossed : together)(scanned.map(stepsOf)).map((values) =>
      Object.fromEntries([...given, ...middles, ...scanned.map(([name], k) => [name, values[k]])]),
    ),
  };
}
