// The values that a run gives an instrument's parameters, at each point of a scan.
import { range } from '../numeric/linalg.js';
import type { Parameters } from './instr/read-instr.js';
import type { TraceOptions } from './options.js';
import { demand } from './settings.js';

const MOST_POINTS = 10_000;

function pairOf(text: unknown): [string, string] {
  const [, name, value] = /^\s*([A-Za-z_]\w*)\s*=([^]*)$/.exec(String(text)) ?? [];
  demand(name, `a parameter is given as NAME=VALUE, not "${text}"`);
  return [name, value];
}

function stepsOf([name, text]: [string, string]): number[] {
  const [first, last, points, ...rest] = text.split(':').map((part) => (part.trim() === '' ? NaN : Number(part)));
  const isSound =
    Number.isFinite(first + last) &&
    Number.isInteger(points) &&
    points >= 2 &&
    points <= MOST_POINTS &&
    rest.length === 0;
  demand(isSound, `--scan must be NAME=FIRST:LAST:POINTS, with 2 to ${MOST_POINTS} points, not ${name}=${text}`);
  // Rounded, so that a point is the very run that its printed value gives.
  return range(points).map((i) => Number(((first * (points - 1 - i) + last * i) / (points - 1)).toPrecision(15)));
}

export function pointsOf({ param = [], assignments = [], scan = [] }: TraceOptions): {
  scanned: string[];
  points: Parameters[];
} {
  demand(
    typeof param === 'object' && param && Array.isArray(assignments) && Array.isArray(scan),
    'param and scan must be lists',
  );
  const given = [...(Array.isArray(param) ? param.map(pairOf) : Object.entries(param)), ...assignments.map(pairOf)];
  const scanned = scan.map(pairOf);
  const names = [...given, ...scanned].map(([name]) => name);
  const twice = names.find((name, i) => names.indexOf(name) < i);
  demand(twice === undefined, `the parameter ${twice} is given twice`);
  const steps = scanned.map(stepsOf);
  demand(
    steps.every(({ length }) => length === steps[0].length),
    'scanned parameters move together, so they need the same number of points',
  );
  return {
    scanned: scanned.map(([name]) => name),
    points: range(steps[0]?.length ?? 1).map((i) =>
      Object.fromEntries([...given, ...scanned.map(([name], k) => [name, steps[k][i]])]),
    ),
  };
}
