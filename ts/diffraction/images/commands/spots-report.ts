// The report of `isobit spots`.
import type { AnalysisContext } from '../../../job/analysis.js';
import { clamp, indicesWhere } from '../../../numeric/linalg.js';
import type { Block, Section } from '../../../report/report.js';
import type { FoundSpots } from '../find-spots.js';
import { readSquares } from '../frames.js';
import type { SpotsResult } from '../result-schemas.js';
import { SATURATED, type Sweep } from '../sweep.js';
import { counted, framePicture, sweepFacts } from './sweep-report.js';

function resolutionPlots(sweep: Sweep, spots: FoundSpots, inverse: Float64Array): Block[] {
  const BINS = clamp(Math.round(spots.count / 20), 20, 200);
  const highest = inverse.reduce((most, s) => Math.max(most, s * s), 0);
  const histogram = new Float64Array(BINS);
  for (const s of inverse) histogram[Math.min(BINS - 1, Math.floor((BINS * s * s) / highest))]++;
  const x = { label: 'Resolution (Å)', scale: 'resolution' } as const;
  const guides = spots.iceRings.map((spacing) => ({ x: 1 / (spacing * spacing), label: 'ice' }));
  const series = [
    { x: histogram.map((_, bin) => ((bin + 0.5) * highest) / BINS), y: histogram, style: 'steps' as const },
  ];
  const plots: Block[] = spots.count
    ? [{ kind: 'plot', title: 'Spots by resolution', x, y: { label: 'Spots', min: 0 }, series, guides }]
    : [];
  if (!spots.rings) return plots;
  const { chord, profile, background } = spots.rings;
  const at = chord.map((value) => (value * value) / (sweep.beam.wavelength * sweep.beam.wavelength));
  const means = [
    { name: 'All pixels', x: at, y: profile },
    { name: 'Background', x: at, y: background },
  ];
  return [
    ...plots,
    { kind: 'plot', title: 'Radial profile', x, y: { label: 'Counts per pixel', min: 0 }, series: means },
  ];
}

/** The squares about a frame's strongest spots, side by side. */
async function gallery({ runtime }: AnalysisContext, sweep: Sweep, spots: FoundSpots, frame: number): Promise<Block[]> {
  const [RADIUS, ACROSS, MOST] = [7, 12, 36];
  const chosen = indicesWhere(spots.count, (i) => Math.floor(spots.z[i]) === frame)
    .sort((a, b) => spots.counts[b] - spots.counts[a])
    .slice(0, MOST);
  if (chosen.length === 0) return [];
  const squares = await readSquares(
    runtime,
    sweep,
    chosen.map((i) => ({ x: spots.x[i], y: spots.y[i], frame })),
    RADIUS,
  );
  const side = 2 * RADIUS + 1;
  const [width, height] = [ACROSS * (side + 1) - 1, Math.ceil(chosen.length / ACROSS) * (side + 1) - 1];
  const values = new Float32Array(width * height).fill(NaN);
  chosen.forEach((_, n) => {
    const square = squares.subarray(n * side * side, (n + 1) * side * side);
    const peak = Math.max(1, ...square.filter((value) => value !== SATURATED));
    const corner = (Math.floor(n / ACROSS) * width + (n % ACROSS)) * (side + 1);
    square.forEach(
      (value, i) => (values[corner + Math.floor(i / side) * width + (i % side)] = Math.sqrt(value / peak)),
    );
  });
  const caption = `Squares of ${side} pixels, each as the square root of its share of its own peak.`;
  return [
    {
      kind: 'picture',
      title: `The strongest spots of frame ${frame + 1}`,
      width,
      height,
      values,
      range: [0, 1],
      colours: 'grey',
      caption,
    },
  ];
}

export async function sweepSection(
  context: AnalysisContext,
  sweep: Sweep,
  summary: SpotsResult['sweeps'][number],
  spots: FoundSpots,
  inverse?: Float64Array,
): Promise<Section> {
  const { spotsPerFrame, iceRings } = summary;
  const frame = spotsPerFrame.reduce(
    (best, count, i) => (count > spotsPerFrame[best] ? i : best),
    sweep.frames.findIndex(Boolean),
  );
  const seen = (_: number, i: number): boolean => spots.box[6 * i + 4] <= frame && frame < spots.box[6 * i + 5];
  const marks = {
    name: 'Spots',
    shape: 'circle',
    x: spots.x.filter(seen),
    y: spots.y.filter(seen),
    radius: Math.max(4, sweep.detector.width / 200),
  } as const;
  const facts = sweepFacts(sweep, summary, [
    ['Spots', `${spots.count}`],
    [
      'Ice rings',
      iceRings.length
        ? `${iceRings.join(', ')} Å, with ${counted(summary.iceSpots, 'spot')}`
        : inverse
          ? 'none'
          : 'not sought',
    ],
    ['Gap and error pixels', `${Math.round(summary.errorPixels / (summary.frames - sweep.missing.length))} a frame`],
    ['Saturated pixels', `${summary.saturatedPixels}`],
  ]);
  const series = [{ x: spotsPerFrame.map((_, i) => i + 1), y: spotsPerFrame, style: 'steps' as const }];
  const byFrame: Block[] =
    summary.frames > 1
      ? [{ kind: 'plot', title: 'Spots by frame', x: { label: 'Frame' }, y: { label: 'Spots', min: 0 }, series }]
      : [];
  return {
    title: sweep.name,
    blocks: [
      facts,
      ...byFrame,
      ...(inverse ? resolutionPlots(sweep, spots, inverse) : []),
      ...(await gallery(context, sweep, spots, frame)),
      await framePicture(context, sweep, frame, [marks]),
    ],
  };
}
