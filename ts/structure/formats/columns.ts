// Which columns hold the measurements, and which flag marks the free set.
import { InputError } from '../../runtime/errors.js';
import type { Column, ReflectionTable } from './reflection-table.js';

/** A mean, or the two Friedel mates, each with its σ if the file has one. */
export interface Observed {
  intensities: boolean;
  parts: { value: Column; sigma?: Column }[];
}

/** In order of preference. */
const VALUE_TYPES = 'FGJK';
const SIGMA_TYPES = 'QLM';
const CALCULATED =
  /^(\w+\.)*([FI][-_]?(C|CALC|CAL|MODEL|MOD|MASK|BULK|SOL|PART\d*)($|[^A-Z])|(DEL)?FWT|2?M?FO[-_]?D?FC|PDBX_(DEL)?FWT|(DEL)?FAN|ANOM)/i;

export const observedLabels = ({ parts }: Observed): string[] =>
  parts.flatMap(({ value, sigma }) => (sigma ? [value.label, sigma.label] : [value.label]));

function sigmaOf(columns: Column[], value: Column): Column | undefined {
  const sigmas = columns.filter(({ type }) => SIGMA_TYPES.includes(type));
  const next = columns[columns.indexOf(value) + 1];
  const named = sigmas.filter(({ label }) => label.toUpperCase() === `SIG${value.label.toUpperCase()}`);
  return (
    named.find(({ dataset }) => dataset?.name === value.dataset?.name) ??
    named[0] ??
    sigmas.find((sigma) => sigma === next)
  );
}

/** By its name, or as an amplitude that has a phase in place of a σ. */
function isCalculated(columns: Column[], value: Column): boolean {
  if (CALCULATED.test(value.label)) return true;
  const phased = columns[columns.indexOf(value) + 1]?.type === 'P';
  return phased && !sigmaOf(columns, value) && !/^F[-_]?(P|O|OBS|NAT)$/i.test(value.label);
}

const isMate = ({ type }: Column): boolean => 'GK'.includes(type);

function observedOf(columns: Column[], values: Column[]): Observed {
  return {
    intensities: 'JK'.includes(values[0].type),
    parts: values.map((value) => ({ value, sigma: sigmaOf(columns, value) })),
  };
}

/** Every set of measurements in the file, the preferred first. */
function candidatesOf({ columns }: ReflectionTable): Observed[] {
  const found = [...VALUE_TYPES].flatMap((type) => {
    const values = columns.filter((column) => column.type === type && !isCalculated(columns, column));
    const sets = values.map((value, i) => (isMate(value) ? (i % 2 ? [] : values.slice(i, i + 2)) : [value]));
    return sets.filter((set) => set.length).map((set) => observedOf(columns, set));
  });
  return [...found.filter(({ parts }) => parts[0].sigma), ...found.filter(({ parts }) => !parts[0].sigma)];
}

/** With its data set's name in front, where another column has the same label. */
const distinctLabel = (columns: Column[], column: Column): string =>
  columns.some((other) => other !== column && other.label === column.label)
    ? `${column.dataset?.name}/${column.label}`
    : column.label;

export function columnNamed({ name, columns }: ReflectionTable, label: string): Column {
  const wanted = label.trim().replace(/^_refln\./i, '');
  const column =
    columns.find((c) => c.label === wanted || `${c.dataset?.name}/${c.label}` === wanted) ??
    columns.find((c) => c.label.toUpperCase() === wanted.toUpperCase());
  if (column) return column;
  throw new InputError(
    `${name} has no column '${wanted}'. It has ${columns
      .slice(3)
      .map((c) => distinctLabel(columns, c))
      .join(', ')}.`,
  );
}

/** `labels` are the user's choice, which may include the column of free flags. */
export function chooseObserved(table: ReflectionTable, labels?: string[]): { observed: Observed; note?: string } {
  const { name, columns } = table;
  const candidates = candidatesOf(table);
  if (!labels) {
    const observed = candidates.find(({ parts }) => parts.some(({ value }) => value.values().some(Number.isFinite)));
    if (!observed) {
      const list = columns.slice(3).map(({ label }) => label);
      throw new InputError(
        `${name} has no measured amplitudes or intensities (its columns: ${list.join(', ')}). Calculated ones are never used.`,
      );
    }
    const rivals = candidates.filter(
      (other) => other !== observed && other.parts[0].value.type === observed.parts[0].value.type,
    );
    const others = rivals.map(({ parts }) => distinctLabel(columns, parts[0].value)).join(', ');
    return {
      observed,
      note: others
        ? `${name} also has ${others}; ${distinctLabel(columns, observed.parts[0].value)} is used. Choose another with --columns.`
        : undefined,
    };
  }
  const named = labels.map((label) => columnNamed(table, label));
  const values = named.filter(({ type }) => VALUE_TYPES.includes(type));
  const calculated = values.find((value) => isCalculated(columns, value));
  if (calculated) throw new InputError(`${name}: ${calculated.label} is a calculated column, not a measurement`);
  const odd = named.find(({ type }) => !`${VALUE_TYPES}${SIGMA_TYPES}IR`.includes(type));
  if (odd || !values.length || values.length > 2 || new Set(values.map(({ type }) => 'JK'.includes(type))).size > 1)
    throw new InputError(
      `--columns must name amplitudes or intensities, as F,SIGF or I(+),SIGI(+),I(-),SIGI(-), not ${labels.join()}`,
    );
  const pair = candidates.find(({ parts }) => values.length === 1 && parts[0].value === values[0]);
  const observed = pair ?? observedOf(columns, values);
  named
    .filter(({ type }) => SIGMA_TYPES.includes(type))
    .slice(0, observed.parts.length)
    .forEach((sigma, i) => (observed.parts[i].sigma = sigma));
  return { observed };
}

export const findFreeColumn = ({ columns }: ReflectionTable): Column | undefined =>
  columns.find(({ label, type }) => 'IR'.includes(type) && /free|^status$|^(test|flag)/i.test(label));

/** CCP4 numbers many sets and keeps 0 free. Programs that write two values differ, so there the rarer is free. */
export function freeFlagOf(flags: Float32Array): number | undefined {
  const counts = new Map<number, number>();
  // Flags are nearly always small whole numbers, which a table counts faster.
  const small = new Int32Array(256);
  for (let r = 0; r < flags.length; r++) {
    const flag = flags[r];
    if ((flag & 255) === flag) small[flag]++;
    else if (!Number.isNaN(flag)) counts.set(flag, (counts.get(flag) ?? 0) + 1);
  }
  small.forEach((count, flag) => count && counts.set(flag, count));
  // Beside two other values, a negative one means no flag.
  const proper = [...counts].filter(([flag]) => flag >= 0);
  const sets = proper.length >= 2 ? proper : [...counts];
  if (sets.length < 2) return undefined;
  return sets.sort((a, b) => (sets.length === 2 ? a[1] - b[1] : 0) || a[0] - b[0])[0][0];
}
