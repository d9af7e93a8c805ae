// Runs SoFiA-2, as `sofia` on PATH.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratch, timed } from './measure.js';

/** With 15 filters and its test of reliability, and `more` for the cube at hand. */
export function sofia(cube, more = {}) {
  const settings = {
    'input.data': cube,
    'pipeline.threads': 1,
    'scaleNoise.enable': true,
    'scaleNoise.mode': 'spectral',
    'scfind.threshold': 3.8,
    'scfind.kernelsXY': '0, 4, 8',
    'scfind.kernelsZ': '0, 3, 7, 15, 31',
    'linker.radiusXY': 2,
    'linker.radiusZ': 2,
    'linker.minSizeXY': 3,
    'linker.minSizeZ': 3,
    'reliability.enable': true,
    'reliability.threshold': 0.9,
    'reliability.plot': false,
    'parameter.physical': true,
    'parameter.wcs': true,
    'output.directory': scratch,
    'output.filename': 'sofia',
    'output.overwrite': true,
    ...more,
  };
  writeFileSync(
    join(scratch, 'sofia.par'),
    Object.entries(settings)
      .map(([key, value]) => `${key} = ${value}\n`)
      .join(''),
  );
  const { cpu } = timed(['sofia', 'sofia.par']);
  const lines = readFileSync(join(scratch, 'sofia_cat.txt'), 'utf8').split('\n');
  const names = lines
    .find((line) => / x_min /.test(line))
    .slice(1)
    .trim()
    .split(/\s+/);
  const rows = lines
    .filter((line) => line.trim() && !line.startsWith('#'))
    .map((line) =>
      line
        .replace(/"[^"]*"/, '0')
        .trim()
        .split(/\s+/)
        .map(Number),
    );
  const key = (name) => (name === 'f_sum' ? 'flux' : name.replace(/_m/, 'M'));
  return { cpu, sources: rows.map((row) => Object.fromEntries(names.map((name, i) => [key(name), row[i]]))) };
}
