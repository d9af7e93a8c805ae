// The report and the summary of `find-sources`.
import { range } from '../../numeric/linalg.js';
import { fixed } from '../../report/numbers.js';
import type { Block, Picture, Plot, Report, Section } from '../../report/report.js';
import { alignedText } from '../../report/text-table.js';
import { perChannel } from '../background/model.js';
import type { Box } from '../box.js';
import { channelWidth } from '../fits/flux-scale.js';
import type { Cube } from '../fits/cube.js';
import { isGalactic } from '../fits/frames.js';
import type { Products } from '../products/write-products.js';
import type { Injection, Source, SourcesResult } from '../result-schemas.js';
import type { Searched } from '../search.js';
import type { Scene } from '../sources/scene.js';
import { coarsened, fieldView, resampled } from './sky-picture.js';
import { bandAxis, fluxText } from './source-section.js';

const MOST_LISTED = 500;
const NOISE_MAP_ROWS = 80;

function columnsOf(cube: Cube): string[] {
  const position = isGalactic(cube.sky) ? ['l (°)', 'b (°)'] : ['RA (°)', 'Dec (°)'];
  return ['ID', 'x', 'y', 'z', ...position, 'v (km/s)', 'Flux', 'S/N', 'w50 (ch)', 'Rel.', 'Flags'];
}

const rowOf = (cube: Cube, source: Source): string[] => [
  String(source.id),
  ...[source.x, source.y, source.z].map((place) => fixed(place, 1)),
  ...(isGalactic(cube.sky) ? [source.l, source.b] : [source.ra, source.dec]).map((angle) => fixed(angle, 5)),
  fixed(source.velocity && source.velocity / 1000, 1),
  source.flux.toPrecision(4),
  fixed(source.snr, 1),
  fixed(source.w50, 1),
  fixed(source.reliability, 3),
  String(source.flags),
];

const unitsText = ({ fluxUnit, velocityConvention }: SourcesResult): string =>
  `fluxes in ${fluxUnit || "the cube's unit"}${velocityConvention ? ` and ${velocityConvention} velocities` : ''}`;

const INJECTION_COLUMNS = ['S/N', 'Injected', 'Found', 'Completeness', 'Flux over truth'];
const injectionRows = ({ bins }: Injection): string[][] =>
  bins.map((bin) => [
    `${fixed(bin.snr[0], 1)}–${fixed(bin.snr[1], 1)}`,
    String(bin.injected),
    String(bin.found),
    fixed(bin.completeness, 2),
    fixed(bin.fluxRatio, 2),
  ]);

export function summaryOf(cube: Cube, result: SourcesResult): string {
  const { sources, absorbers, detections, catalogue, injection } = result;
  const counted = `${sources} source${sources === 1 ? '' : 's'}${absorbers > 0 ? `, ${absorbers} of them in absorption` : ''}`;
  const searched =
    detections.positive + detections.negative > 0
      ? `, from ${detections.positive} positive and ${detections.negative} negative detections`
      : '';
  const strongest = catalogue.toSorted((a, b) => Math.abs(b.score) - Math.abs(a.score)).slice(0, 10);
  return [
    `${counted}${searched}.${sources > 0 ? ` The strongest, with ${unitsText(result)}:` : ''}`,
    ...(sources > 0 ? alignedText([columnsOf(cube), ...strongest.map((source) => rowOf(cube, source))]) : []),
    ...(injection ? ['', ...alignedText([INJECTION_COLUMNS, ...injectionRows(injection)])] : []),
  ].join('\n');
}

function fieldPictures({ input, background }: Scene, { map, catalogue }: Products): Picture[] {
  const { whole, cube } = input;
  const region: Box = { origin: cube.corner, size: cube.size };
  const view = fieldView(whole.sky, region);
  const band = bandAxis(whole);
  const width = channelWidth(band.at, whole.size[2] / 2);
  const [moment0] = resampled(view, { origin: [0, 0, 0], size: whole.size }, [map.map((total) => total * width)]);
  const brightest = moment0.reduce((most, value) => Math.max(most, value || 0), 0);
  const marks = (name: string, sources: Source[]): Picture['overlays'] & object => {
    const places = sources.map(({ x, y }) => view.placeOf(x, y));
    return places.length > 0
      ? [{ name, shape: 'circle', x: places.map(([x]) => x), y: places.map(([, y]) => y), radius: view.height / 45 }]
      : [];
  };
  const { gains } = background.segments[background.segments.length >> 1];
  const quietest = gains.reduce((most, gain) => Math.max(most, gain), 0);
  const coarse = coarsened(view, NOISE_MAP_ROWS);
  const [noise] = resampled(coarse, region, [gains.map((gain) => quietest / gain)]);
  const shared = {
    kind: 'picture',
    width: view.width,
    height: view.height,
    axes: view.axes,
    colours: 'heat',
    blank: 'clear',
  } as const;
  return [
    {
      ...shared,
      title: `Moment 0 (${whole.unit} ${band.unit})`,
      values: moment0,
      range: [0, 0.5 * brightest || 1],
      overlays: [
        ...marks(
          'Emission',
          catalogue.filter(({ flux }) => flux >= 0),
        ),
        ...marks(
          'Absorption',
          catalogue.filter(({ flux }) => flux < 0),
        ),
      ],
    },
    {
      ...shared,
      width: coarse.width,
      height: coarse.height,
      title: 'Noise over the field',
      values: noise,
      range: [1, noise.reduce((most, value) => Math.max(most, value || 0), 1.2)],
      caption: `Relative to its lowest, in the middle of the band${input.weights ? ', after the weights' : ''}.`,
    },
  ];
}

function channelPlots({ input: { cube }, background }: Scene): Plot[] {
  const band: Box = { origin: [0, 0, 0], size: cube.size };
  const x = range(cube.size[2]).map((z) => cube.corner[2] + z);
  const levels = perChannel(background, band, ({ levels, damping }, k) => (damping[k] > 0 ? levels[k] : NaN));
  const damped = perChannel(background, band, ({ levels, damping }, k) =>
    damping[k] > 1 ? levels[k] * damping[k] : NaN,
  );
  const offsets = perChannel(background, band, (segment, k) => segment.offsets[k]);
  const noise: Plot = {
    kind: 'plot',
    title: 'Noise along the band',
    x: { label: 'Channel' },
    y: { label: 'Relative level', ...(damped.some(Boolean) ? { scale: 'log' } : { min: 0 }) },
    series: [
      { name: 'Measured', x, y: levels },
      ...(damped.some(Boolean) ? [{ name: 'Raised for patterns', x, y: damped, style: 'points' } as const] : []),
    ],
  };
  if (!offsets.some(Boolean)) return [noise];
  return [
    noise,
    {
      kind: 'plot',
      title: 'Offsets taken off',
      x: { label: 'Channel' },
      y: { label: cube.unit },
      series: [{ x, y: offsets }],
    },
  ];
}

function candidatePlot({ candidates }: Searched): Plot {
  const series = [1, -1].map((sign) => {
    const own = candidates.filter((candidate) => candidate.sign === sign);
    const x = own.map(({ template }) => template.profile.channels);
    return {
      name: sign > 0 ? 'Positive' : 'Negative',
      style: 'points',
      x,
      y: own.map(({ score }) => Math.max(score, 3)),
    } as const;
  });
  return {
    kind: 'plot',
    title: 'Candidates',
    x: { label: 'Width of the best template (channels)', scale: 'log' },
    y: { label: 'Score', scale: 'log' },
    series,
    caption: 'Noise gives as many negative candidates as positive ones.',
  };
}

function injectionSection(injection: Injection): Section {
  const x = injection.bins.map(({ snr }) => Math.sqrt(snr[0] * snr[1]));
  const plot = (title: string, label: string, y: number[], error: number[]): Plot => ({
    kind: 'plot',
    title,
    x: { label: 'S/N', scale: 'log' },
    y: { label, min: 0 },
    series: [{ x, y, error, style: 'points' }],
    guides: [{ y: 1 }],
  });
  const of = (key: 'completeness' | 'completenessError' | 'fluxRatio' | 'fluxRatioError'): number[] =>
    injection.bins.map((bin) => bin[key] ?? NaN);
  return {
    title: 'Injected sources',
    blocks: [
      plot('Completeness', 'Share found', of('completeness'), of('completenessError')),
      plot('Flux bias', 'Median flux over the truth', of('fluxRatio'), of('fluxRatioError')),
      { kind: 'table', columns: INJECTION_COLUMNS, rows: injectionRows(injection) },
    ],
  };
}

export function reportOf(result: SourcesResult, searched: Searched, products: Products, warnings: string[]): Report {
  const { scene } = searched;
  const { whole, cube } = scene.input;
  const filters: Block = {
    kind: 'table',
    title: 'Filters',
    columns: ['Full widths', 'Noise over the local σ', 'Threshold (σ)'],
    rows: result.filters.map(({ name, sigma, threshold }) => [name, sigma.toFixed(3), threshold.toFixed(2)]),
  };
  const listed = result.catalogue.slice(0, MOST_LISTED);
  const notes = [
    `With ${unitsText(result)}.`,
    'Flags add up: 1, at the edge of the field; 2, of the band; 4, blank or bad voxels; 8, touches a source; 16, ripples or sidelobes; 32, a baseline was taken off.',
    result.sources > listed.length && `These are the first ${listed.length}; catalogue.csv has all ${result.sources}.`,
    result.sources > products.sections.length && `The ${products.sections.length} strongest are shown below.`,
  ];
  const inKms = listed.some(({ fluxKms }) => fluxKms !== null);
  const table: Block = {
    kind: 'table',
    columns: [...columnsOf(whole), ...(inKms ? ['Jy km/s'] : []), 'Name'],
    rows: listed.map((source) => [...rowOf(whole, source), ...(inKms ? [fluxText(source)] : []), source.name ?? '']),
    caption: notes.filter(Boolean).join(' '),
  };
  const search = searched.candidates.length > 0 ? [candidatePlot(searched), filters] : [];
  return {
    title: 'Source finding',
    subtitle: `${cube.size.join(' × ')} voxels`,
    warnings,
    sections: [
      { title: 'The search', blocks: [...fieldPictures(scene, products), ...channelPlots(scene), ...search] },
      ...(result.injection ? [injectionSection(result.injection)] : []),
      ...(listed.length > 0 ? [{ title: 'Catalogue', blocks: [table] }] : []),
      ...products.sections,
    ],
  };
}
