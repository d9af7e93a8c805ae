// The parts of the report and the summary that come before scaling.
import type { AnalysisContext } from '../../job/analysis.js';
import { range, square, sum } from '../../numeric/linalg.js';
import { fixed, percent } from '../../report/numbers.js';
import type { Block, Picture, Section } from '../../report/report.js';
import { framePicture, prescanText } from '../images/commands/sweep-report.js';
import type { Sweep } from '../images/sweep.js';
import type { Indexing } from '../indexing/index-sweeps.js';
import type { SpotList } from '../indexing/observations.js';
import { SHELLS } from '../integration/engines.js';
import type { SweepIntegration } from '../integration/integrate-sweeps.js';
import type { Block as Predictions } from '../integration/integrator.js';
import { spansOf } from '../merging/summary.js';
import { panelFacts } from '../panels/report.js';
import type { IndexingResult, SweepResult } from '../result-schemas.js';
import type { SearchedSpots } from './spot-search.js';

/** A frame with the spots found on it and those predicted to be at least a tenth on it. Frees the predictions. */
export async function predictedPicture(
  context: AnalysisContext,
  sweep: Sweep,
  frame: number,
  spots: Pick<SpotList, 'x' | 'y'>,
  { predicted }: Predictions,
): Promise<Picture> {
  const { centre, partiality } = await context.runtime.take(predicted);
  const shown = range(partiality.length).filter((i) => partiality[i] > 0.1);
  return framePicture(context, sweep, frame, [
    { name: 'Found', shape: 'circle', x: spots.x, y: spots.y, radius: 3 },
    {
      name: 'Predicted',
      shape: 'square',
      x: shown.map((i) => centre[2 * i]),
      y: shown.map((i) => centre[2 * i + 1]),
      radius: 4,
    },
  ]);
}

/** The blank frames and the jumps, if there are any. */
function mishapsOf(sweeps: readonly SweepResult[]): [string, string][] {
  const listed = (name: string, describe: (sweep: SweepResult) => string): [string, string][] => {
    const texts = sweeps.flatMap((sweep, s) => {
      const text = describe(sweep);
      if (!text) return [];
      return sweeps.length > 1 ? `${text} of sweep ${s + 1}` : text;
    });
    return texts.length > 0 ? [[name, texts.join('; ')]] : [];
  };
  return [
    ...listed('Blank frames', ({ blankFrames }) => spansOf(blankFrames)),
    ...listed('The crystal jumps', ({ jumps }) =>
      jumps.map(({ frame, angle }) => `by ${angle.toFixed(2)}° before frame ${frame}`).join(', '),
    ),
  ];
}

function factsOf({ spots, indexed, indexing, lattices, sweeps }: IndexingResult): [string, string][] {
  const each = (value: (sweep: (typeof sweeps)[number]) => string): string =>
    [...new Set(sweeps.map(value))].join('; ');
  const [searched, frames] = [
    sum(sweeps.map((sweep) => sweep.framesSearched)),
    sum(sweeps.map((sweep) => sweep.frames)),
  ];
  return [
    [
      'Spots',
      `${spots} on ${searched < frames ? `${searched} of ` : ''}${frames} frames; ${indexed} indexed (${percent(indexed, spots)})`,
    ],
    ['Residuals', `${fixed(indexing.rmsd.slice(0, 2), 2)} pixels, ${indexing.rmsd[2].toFixed(2)} frames`],
    ['Beam centre (pixels)', each(({ beamCentre }) => (beamCentre ? fixed(beamCentre, 2) : 'off the plane'))],
    ['Distance (mm)', each(({ distance }) => distance.toFixed(2))],
    ...panelFacts(sweeps.flatMap(({ panels }) => panels)),
    [
      'Rotation axis',
      `${each(({ rotationAxis }) =>
        fixed(
          rotationAxis.map((part) => Math.round(1000 * part) / 1000 + 0),
          3,
        ),
      )} (${indexing.axis})`,
    ],
    ['Mosaicity (σ at 3 Å)', each(({ mosaicity }) => `${mosaicity.toFixed(3)}°`)],
    [
      'Origin of the indices',
      indexing.originConfirmed ? 'confirmed by the intensities' : "from the spots' positions alone",
    ],
    ...lattices
      .slice(1)
      .map(({ indexed: own, misorientation, cell }, n): [string, string] => [
        `Lattice ${n + 2}`,
        `${own} spots, ${misorientation.toFixed(1)}° from the first; reduced cell ${fixed(cell, 2)}`,
      ]),
    ...mishapsOf(sweeps),
  ];
}

export const indexingSummary = (result: IndexingResult): string =>
  factsOf(result)
    .map(([name, value]) => `${name.padEnd(22)}${value}\n`)
    .join('');

export function indexingSection(
  result: IndexingResult,
  spots: readonly SearchedSpots[],
  indexing: Indexing,
  integrations: readonly SweepIntegration[],
  picture: Picture,
): Section {
  // Frames are numbered through all the sweeps.
  const starts = result.sweeps.map((_, s) => sum(result.sweeps.slice(0, s).map(({ frames }) => frames)));
  const total = sum(result.sweeps.map(({ frames }) => frames));
  const perFrame = (zs: (s: number) => Iterable<number>): number[] => {
    const counts = new Array<number>(total).fill(NaN);
    spots.forEach(({ runs }, s) => {
      for (const [first, end] of runs) counts.fill(0, starts[s] + first, starts[s] + end);
      for (const z of zs(s)) counts[starts[s] + Math.floor(z)]++;
    });
    return counts;
  };
  const frames = range(total).map((frame) => frame + 1);
  const bins = Math.min(total, 40);
  const [counts, ...squares] = range(3).map(() => new Array<number>(bins).fill(0));
  indexing.sample.spots.forEach(({ positions }, s) => {
    for (let i = 0; i < positions.length; i += 3) {
      const residuals = indexing.sample.residuals[s];
      if (Math.abs(residuals[i]) > 5 * indexing.rmsd[0] || Math.abs(residuals[i + 1]) > 5 * indexing.rmsd[1]) continue;
      const bin = Math.floor(((starts[s] + positions[i + 2]) * bins) / total);
      counts[bin]++;
      for (const axis of [0, 1]) squares[axis][bin] += square(residuals[i + axis]);
    }
  });
  const { sizes } = integrations[0];
  const shells = range(SHELLS).map((shell) => square(((shell + 0.5) / SHELLS) * sizes.maxLength));
  const blocks: Block[] = [
    {
      kind: 'facts',
      rows: [
        ...factsOf(result),
        ...result.sweeps.flatMap(({ prescan }): [string, string][] =>
          prescan ? [['Pre-scan', prescanText(prescan)]] : [],
        ),
      ],
    },
    {
      kind: 'table',
      title: 'Lattices',
      columns: ['Lattice', 'Cell', 'Misfit (°)', 'Residuals over P1'],
      rows: indexing.lattices.map(({ symbol, cell, misfit, rmsdRatio }) => [
        symbol,
        fixed(cell, 2),
        misfit.toFixed(2),
        rmsdRatio.toFixed(2),
      ]),
      marked: [indexing.lattices.length - 1],
      caption:
        "The most symmetric lattice that fits the spots' positions. The intensities decide the crystal's symmetry.",
    },
    {
      kind: 'plot',
      title: 'Spots',
      x: { label: 'Frame' },
      y: { label: 'Spots centred on it', min: 0 },
      series: [
        { name: 'Found', x: frames, y: perFrame((s) => spots[s].z) },
        {
          name: 'Indexed',
          style: 'dashed',
          x: frames,
          y: perFrame((s) =>
            range(indexing.indexed[s].source.length).map((n) => indexing.indexed[s].positions[3 * n + 2]),
          ),
        },
      ],
    },
    {
      kind: 'plot',
      title: 'Residuals of refinement',
      x: { label: 'Frame' },
      y: { label: 'R.m.s. (pixels)', min: 0 },
      series: squares.map((sums, axis) => ({
        name: 'xy'[axis],
        style: 'points',
        x: range(bins).map((bin) => ((bin + 0.5) * total) / bins + 0.5),
        y: sums.map((value, bin) => Math.sqrt(value / counts[bin])),
      })),
    },
    {
      kind: 'plot',
      title: 'Spot size',
      x: { label: 'Resolution (Å)', scale: 'resolution' },
      y: { label: 'σ (pixels)', min: 0 },
      series: [
        { name: 'Across the ring', x: shells, y: sizes.across },
        { name: 'Along it', x: shells, y: sizes.along },
      ],
    },
    picture,
  ];
  return { title: 'Spots, geometry and integration', blocks };
}
