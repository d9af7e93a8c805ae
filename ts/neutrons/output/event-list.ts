// The events of a Monitor_nD, as McStas lists them: a row of text for each, which starts with its weight.
import { concatenate } from '../../base/bytes.js';
import { range } from '../../numeric/linalg.js';
import type { RayFile, Simulation } from '../component.js';
import { RAY_LENGTH } from '../mcpl.js';
import { type Fields, lines, simulationFields } from './headings.js';

const NEWLINE = 10;
/** Far below the length at which a string ends. */
const ROWS_AT_ONCE = 1 << 16;

export function listHeading(
  simulation: Simulation,
  component: string,
  filename: string,
  symbols: readonly string[],
  rows: number,
): string {
  const fields: Fields = Object.entries({
    type: `list(${symbols.length}, ${rows})`,
    Source: simulation.instrument,
    component,
    title: 'List of events',
    filename,
    xlabel: 'List of neutron events',
    ylabel: symbols.join(' '),
    xylimits: `1 ${rows} 1 ${symbols.length}`,
    variables: symbols.join(' '),
  });
  return `${lines([...simulationFields(simulation), ...fields], '# ')}# Data [${component}/${filename}] I:\n`;
}

/** The first values of each `stride`, as text. */
export function listRows(values: Float64Array, columns: number, stride: number, rows: number): Uint8Array {
  const row = (i: number): string =>
    range(columns)
      .map((k) => Number(values[i * stride + k].toPrecision(10)))
      .join(' ');
  return concatenate(
    range(Math.ceil(rows / ROWS_AT_ONCE)).map((part) => {
      const first = part * ROWS_AT_ONCE;
      return new TextEncoder().encode(
        range(Math.min(ROWS_AT_ONCE, rows - first))
          .map((i) => `${row(first + i)}\n`)
          .join(''),
      );
    }),
  );
}

/** `symbols` name the saved values. Only the first `most` events are written. */
export function eventList(stem: string, symbols: readonly string[], most: number): RayFile {
  const filename = `${stem.replace(/\./g, '_')}_list.${symbols.join('.')}`;
  return {
    filename,
    pack: (saved) => listRows(saved, symbols.length, RAY_LENGTH, Math.min(saved.length / RAY_LENGTH, most)),
    file(parts, simulation, name) {
      let rows = 0;
      const kept = parts.map((part) => {
        let end = 0;
        for (; end < part.length && rows < most; rows++) end = part.indexOf(NEWLINE, end) + 1;
        return part.subarray(0, end);
      });
      return concatenate([new TextEncoder().encode(listHeading(simulation, name, filename, symbols, rows)), ...kept]);
    },
  };
}
