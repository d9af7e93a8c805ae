// The named values that open each of McStas's files.
import type { Simulation } from '../component.js';

export type Fields = [string, string | number][];

export const lines = (fields: Fields, prefix: string): string =>
  fields.map(([name, value]) => `${prefix}${name}: ${String(value).replace(/\p{Cc}/gu, ' ')}\n`).join('');

export function simulationFields({ instrument, rays, seed, parameters, hasGravity }: Simulation): Fields {
  return [
    ['Format', 'McCode with text headers'],
    ['URL', 'http://www.mccode.org'],
    ['Creator', 'isobit'],
    ['Instrument', instrument],
    ['Ncount', rays],
    ['Trace', 'no'],
    ['Gravitation', hasGravity ? 'yes' : 'no'],
    ['Seed', seed],
    ...Object.entries(parameters).map(([name, value]): Fields[0] => ['Param', `${name}=${value}`]),
  ];
}
