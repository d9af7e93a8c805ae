// Which columns hold the measurements.
import { InputError } from '../../base/errors.js';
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
export function isCalculated(columns: Column[], value: Column): boolean {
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

/** maps.mtz has the data file's amplitudes both as FP and under their own label. */
function isCopy(column: Column, of: Column): boolean {
  if (column === of) return true;
  const values = of.values();
  return column.values().every((value, r) => Object.is(value, values[r]));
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
    const [{ value: chosen }] = observed.parts;
    const rivals = candidates.filter(({ parts: [{ value }] }) => value.type === chosen.type && !isCopy(value, chosen));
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
