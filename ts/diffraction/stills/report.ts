// What `stills` reports of spots and indexing.
import { quantile, range, sum } from '../../numeric/linalg.js';
import { norm } from '../../numeric/vec3.js';
import { fixed, percent } from '../../report/numbers.js';
import type { Block, Picture, Section } from '../../report/report.js';
import { panelFacts } from '../panels/report.js';
import type { PartialityResult, StillsResult } from './result-schemas.js';

function moveFacts(runs: StillsResult['runs']): [string, string][] {
  const moves = runs.flatMap(({ beamCentre: usual, distance, moves: own }) =>
    own.map(({ frames: [first, last], beamCentre, distance: there }) => ({
      frames: last - first + 1,
      beam: usual && beamCentre ? norm([beamCentre[0] - usual[0], beamCentre[1] - usual[1], 0]) : 0,
      distance: Math.abs(there - distance),
    })),
  );
  if (moves.length === 0) return [];
  const most = (key: 'beam' | 'distance'): string => fixed(Math.max(...moves.map((move) => move[key])), 2);
  const frames = sum(moves.map((move) => move.frames));
  return [
    [
      'Own geometry',
      `${frames} frames: the beam moves by up to ${most('beam')} pixels, and the distance by ${most('distance')} mm`,
    ],
  ];
}

function factsOf({ spots, hits, indexed, frames, lattices, runs }: StillsResult): [string, string][] {
  const eachRun = (describe: (run: StillsResult['runs'][number]) => string): string => runs.map(describe).join('; ');
  const found = sum(frames.map((frame) => frame.lattices));
  const crowded = frames.filter((frame) => frame.lattices > 1).length;
  return [
    [
      'Frames',
      `${frames.length}; ${hits} hits (${percent(hits, frames.length)}); ${indexed} indexed (${percent(indexed, hits)} of hits)`,
    ],
    ['Lattices', `${found}; ${lattices.length} used${crowded > 0 ? `; several on ${crowded} of the frames` : ''}`],
    [
      'Spots',
      `${spots}; ${percent(sum(frames.map((frame) => frame.indexed)), spots)} indexed, to ${eachRun(({ spotError }) => fixed(spotError, 2))} pixels`,
    ],
    ['Beam centre (pixels)', eachRun(({ beamCentre }) => (beamCentre ? fixed(beamCentre, 2) : 'off the plane'))],
    [
      'Detector',
      eachRun(
        ({ distance, detectorTilt }) =>
          `${fixed(distance, 2)} mm, tilted by ${fixed(detectorTilt, 2)}° from the header's`,
      ),
    ],
    ...panelFacts(runs.flatMap(({ panels }) => panels)),
    ...moveFacts(runs),
  ];
}

function curveFactsOf({ partiality, ambiguity }: StillsResult): [string, string][] {
  const facts: [string, string][] = [];
  if (partiality) {
    const { mosaicity, pointRadius, tails, halo } = partiality;
    facts.push([
      'Rocking curve (σ)',
      `${fixed(mosaicity, 3)}° and ${fixed(pointRadius, 5)} Å⁻¹; tails ${fixed(tails, 2)}, halo ${percent(halo, 1)}`,
    ]);
  }
  if (ambiguity) {
    const { ways, cc, nextCc } = ambiguity;
    const counts = ways.map(({ reindex, stills }) => `${stills} as ${reindex}`).join('; ');
    facts.push(['Ways of indexing', `${counts} (CC ${fixed(cc, 2)}, next best ${fixed(nextCc, 2)})`]);
  }
  return facts;
}

export const stillsSummary = (result: StillsResult): string =>
  [...factsOf(result), ...curveFactsOf(result)].map(([name, value]) => `${name.padEnd(22)}${value}\n`).join('');

function histogram(title: string, label: string, values: number[]): Block {
  const bins = 30;
  const [low, high] = [0.9998 * quantile(values, 0.002), 1.0002 * quantile(values, 0.998)];
  const counts = new Array<number>(bins).fill(0);
  for (const value of values)
    if (value > low && value < high) counts[Math.floor((bins * (value - low)) / (high - low))]++;
  const x = range(bins).map((bin) => low + ((bin + 0.5) * (high - low)) / bins);
  return {
    kind: 'plot',
    title,
    x: { label },
    y: { label: 'Crystals', min: 0 },
    series: [{ x, y: counts, style: 'steps' }],
  };
}

/** With fewer lattices than this, a histogram says nothing. */
const LEAST_FOR_HISTOGRAM = 10;

function indexingSection(result: StillsResult, picture: Picture): Section {
  const { frames, lattices } = result;
  const x = frames.map((_, frame) => frame + 1);
  const series = (['spots', 'indexed'] as const).map((key, i) => ({
    name: ['Found', 'Indexed'][i],
    style: 'points' as const,
    x,
    y: frames.map((frame) => frame[key]),
  }));
  const lengths = range(lattices.length < LEAST_FOR_HISTOGRAM ? 0 : 3).map((axis) =>
    histogram(
      `Axis ${'abc'[axis]}`,
      'Å',
      lattices.map(({ cell }) => cell[axis]),
    ),
  );
  return {
    title: 'Spots and indexing',
    blocks: [
      { kind: 'facts', rows: factsOf(result) },
      { kind: 'plot', title: 'Spots', x: { label: 'Frame' }, y: { label: 'Spots', min: 0 }, series },
      ...lengths,
      picture,
    ],
  };
}

/** A bin with a smaller share of the observations is too noisy to show. */
const LEAST_SHOWN_SHARE = 0.005;

function partialityPlot({ bins }: PartialityResult): Block {
  const shown = bins.filter(({ share }) => share > LEAST_SHOWN_SHARE);
  const x = shown.map(({ above }) => Math.max(1.5 * above, LEAST_SHOWN_SHARE));
  return {
    kind: 'plot',
    title: 'Whole intensity over that of the equivalents',
    x: { label: 'Partiality', scale: 'log' },
    y: { label: 'Ratio, ideally 1', min: 0, max: 2 },
    series: [{ x, y: shown.map(({ ratio }) => ratio), style: 'points' }],
  };
}

export function stillsSections(result: StillsResult, picture: Picture): Section[] {
  const { partiality, lattices } = result;
  if (!partiality) return [indexingSection(result, picture)];
  const blocks: Block[] = [
    { kind: 'facts', rows: curveFactsOf(result) },
    partialityPlot(partiality),
    histogram(
      'Mosaic spread',
      'Degrees',
      lattices.map(({ mosaicity }) => mosaicity),
    ),
  ];
  return [indexingSection(result, picture), { title: 'Post-refinement', blocks }];
}
