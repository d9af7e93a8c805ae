// What `stills` reports of spots and indexing.
import { quantile, range } from '../../numeric/linalg.js';
import { fixed, percent } from '../../report/numbers.js';
import type { Block, Picture, Section } from '../../report/report.js';
import type { StillsFindings } from '../result-schemas.js';

function factsOf({ spots, hits, indexed, frames, runs }: StillsFindings): [string, string][] {
  return [
    [
      'Frames',
      `${frames.length}; ${hits} hits (${percent(hits, frames.length)}); ${indexed} indexed (${percent(indexed, hits)} of hits)`,
    ],
    [
      'Spots',
      `${spots}; ${percent(
        frames.reduce((total, frame) => total + frame.indexed, 0),
        spots,
      )} indexed`,
    ],
    [
      'Beam centre (pixels)',
      runs.map(({ beamCentre }) => (beamCentre ? fixed(beamCentre, 2) : 'off the plane')).join('; '),
    ],
    [
      'Rocking curve (σ)',
      runs.map(({ mosaicity, pointRadius }) => `${mosaicity.toFixed(3)}° and ${pointRadius.toFixed(5)} Å⁻¹`).join('; '),
    ],
  ];
}

export const stillsSummary = (findings: StillsFindings): string =>
  factsOf(findings)
    .map(([name, value]) => `${name.padEnd(22)}${value}\n`)
    .join('');

function histogram(title: string, values: number[]): Block {
  const bins = 30;
  const [low, high] = [quantile(values, 0.002) - 0.01, quantile(values, 0.998) + 0.01];
  const counts = new Array<number>(bins).fill(0);
  for (const value of values)
    if (value > low && value < high) counts[Math.floor((bins * (value - low)) / (high - low))]++;
  const x = range(bins).map((bin) => low + ((bin + 0.5) * (high - low)) / bins);
  return {
    kind: 'plot',
    title,
    x: { label: 'Å' },
    y: { label: 'Crystals', min: 0 },
    series: [{ x, y: counts, style: 'steps' }],
  };
}

export function stillsSection(findings: StillsFindings, picture?: Picture): Section {
  const { frames } = findings;
  const x = frames.map((_, frame) => frame + 1);
  const series = (['spots', 'indexed'] as const).map((key, i) => ({
    name: ['Found', 'Indexed'][i],
    style: 'points' as const,
    x,
    y: frames.map((frame) => frame[key]),
  }));
  const lengths =
    findings.indexed < 10
      ? []
      : range(3).map((axis) =>
          histogram(
            `Axis ${'abc'[axis]}`,
            frames.flatMap(({ cell }) => (cell ? [cell[axis]] : [])),
          ),
        );
  return {
    title: 'Spots and indexing',
    blocks: [
      { kind: 'facts', rows: factsOf(findings) },
      { kind: 'plot', title: 'Spots', x: { label: 'Frame' }, y: { label: 'Spots', min: 0 }, series },
      ...lengths,
      ...(picture ? [picture] : []),
    ],
  };
}
