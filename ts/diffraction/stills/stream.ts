// A run of stills as a CrystFEL stream, format 2.3: its geometry, and each frame's spots, lattices and reflections.
// CrystFEL's beam runs along +z, with y up. Its intensities are the detector's counts, with no correction.
import { baseName } from '../../base/source.js';
import type { LatticeSymbol } from '../../crystal/conventional.js';
import { type SpaceGroup, latticeOf } from '../../crystal/space-group.js';
import { type UnitCell, cellOfBasis } from '../../crystal/unit-cell.js';
import { range } from '../../numeric/linalg.js';
import { type Mat3, type Vec3, apply, column, inverse, multiply, norm, scale } from '../../numeric/vec3.js';
import type { Runtime } from '../../runtime/runtime.js';
import { type SweepGeometry, referencePanel } from '../experiment.js';
import { detectorDistance } from '../images/placement.js';
import type { Sweep } from '../images/sweep.js';
import type { CurveShape } from '../merging/stills/terms.js';
import { centreOf } from '../panels/motions.js';
import type { MeasuredBlock } from './blocks.js';
import { textRowsEngine } from './engines.js';
import type { StillReflections } from './integrate-stills.js';
import { beamFrame } from './merge.js';
import { type Shot, isHit, joined, reciprocalVectors } from './placed-spots.js';
import { modelOf } from './refine-geometry.js';

export interface StreamedRun {
  sweep: Sweep;
  /** That by which its stills were integrated, but for the blocks that have their own. */
  geometry: SweepGeometry;
  framesBefore: number;
  blocks: readonly MeasuredBlock[];
  /** For each lattice of the blocks: the change to the indices of the merged data, and its rocking curve. */
  crystals: readonly (CurveShape & { change: Mat3 })[];
  group: SpaceGroup;
  cell: UnitCell;
  dMin: number;
}

const ELECTRONVOLT_ANGSTROMS = 12398.419843;
/** CrystFEL's defaults: the width of the rocking curve is all in `profile_radius`. */
const NOMINAL_BEAM = 'beam_divergence = 0.00e+00 rad\nbeam_bandwidth = 1.00e-08 (fraction)\n';
const SYSTEMS: Record<string, string> = {
  a: 'triclinic',
  m: 'monoclinic',
  o: 'orthorhombic',
  t: 'tetragonal',
  h: 'hexagonal',
  c: 'cubic',
};
/** The readers name a frame of an HDF5 file so. */
const FRAME_OF_A_STACK = / \(frame (\d+)\)$/;

const toCrystfel = ({ beam }: SweepGeometry): Mat3 =>
  multiply([-1, 0, 0, 0, 1, 0, 0, 0, -1], beamFrame(beam.direction));
const signed = (value: number, decimals: number): string => (value < 0 ? '' : '+') + value.toFixed(decimals);
const oneLine = (text: string): string => text.replace(/\p{Cc}/gu, '?');
/** They have one length, so that all rows do. */
const panelName = ({ detector }: SweepGeometry, panel: number): string =>
  `p${String(panel).padStart(String(detector.panels.length - 1).length, '0')}`;

function geometryFile({ sweep, geometry }: StreamedRun): string {
  const { detector, beam } = geometry;
  const turn = toCrystfel(geometry);
  const [pitch] = referencePanel(detector).pixelSize;
  const isStack = sweep.frames.some((frame) => frame && FRAME_OF_A_STACK.test(frame.name));
  const direction = (axis: Vec3, size: number): string =>
    apply(turn, scale(axis, size / pitch))
      .map((value, i) => signed(value, 8) + 'xyz'[i])
      .join(' ');
  const distance = apply(turn, referencePanel(detector).origin)[2];
  const lines = [
    `photon_energy = ${(ELECTRONVOLT_ANGSTROMS / beam.wavelength).toFixed(3)}`,
    `clen = ${(distance / 1000).toFixed(8)}`,
    `res = ${(1000 / pitch).toFixed(4)}`,
    `adu_per_photon = ${detector.gain}`,
    ...(isStack ? ['data = /entry/data/data', 'dim0 = %', 'dim1 = ss', 'dim2 = fs'] : ['data = /data/data']),
    ...detector.panels.flatMap(({ corner: [left, top], width, height, origin, fast, slow, pixelSize }, panel) => {
      const [x, y, z] = apply(turn, origin);
      return Object.entries({
        min_fs: left,
        max_fs: left + width - 1,
        min_ss: top,
        max_ss: top + height - 1,
        fs: direction(fast, pixelSize[0]),
        ss: direction(slow, pixelSize[1]),
        corner_x: (x / pitch).toFixed(4),
        corner_y: (y / pitch).toFixed(4),
        coffset: ((z - distance) / 1000).toFixed(8),
      }).map(([key, value]) => `${panelName(geometry, panel)}/${key} = ${value}`);
    }),
  ];
  return lines.join('\n');
}

function latticeLines({ group, cell }: StreamedRun): string {
  const symbol: LatticeSymbol = latticeOf(group);
  const isRhombohedral = group.name.endsWith(':R');
  const centring = symbol === 'hR' ? (isRhombohedral ? 'R' : 'H') : group.centring;
  const oblique = 'abc'[cell.slice(3).findIndex((angle) => angle !== 90)] ?? 'b';
  const axis = isRhombohedral ? '*' : ({ m: oblique, t: 'c', h: 'c' }[symbol[0]] ?? '*');
  return `lattice_type = ${isRhombohedral ? 'rhombohedral' : SYSTEMS[symbol[0]]}\ncentering = ${centring}\nunique_axis = ${axis}\n`;
}

function headerOf(run: StreamedRun): string {
  const parameters = ['a', 'b', 'c', 'al', 'be', 'ga'].map(
    (key, i) => `${key} = ${run.cell[i].toFixed(2)} ${i < 3 ? 'A' : 'deg'}\n`,
  );
  return (
    'CrystFEL stream format 2.3\nGenerated by isobit\n' +
    `----- Begin geometry file -----\n${geometryFile(run)}\n----- End geometry file -----\n` +
    '----- Begin unit cell -----\nCrystFEL unit cell file version 1.0\n\n' +
    latticeLines(run).replace('unique_axis = *\n', '') +
    `${parameters.join('')}----- End unit cell -----\n`
  );
}

/** The width and the decimals of each column before the panel's name. */
type Columns = readonly (readonly [number, number])[];
// prettier-ignore
const PEAK_COLUMNS: Columns = [[8, 2], [8, 2], [10, 2], [12, 2]];
// prettier-ignore
const REFLECTION_COLUMNS: Columns = [[4, 0], [4, 0], [4, 0], [12, 2], [10, 2], [5, 2], [10, 2], [7, 1], [7, 1]];

/** Gives the function that cuts rows out of the text. `position` is the first of the two columns that have a row's position. */
async function textRows(
  runtime: Runtime,
  geometry: SweepGeometry,
  values: Float32Array,
  layout: Columns,
  position: number,
): Promise<(first: number, end: number) => Uint8Array> {
  let end = -1;
  const columns = layout.map(([width, decimals]) => ({ end: (end += width + 1), width, decimals }));
  const names = geometry.detector.panels.map((_, panel) => new TextEncoder().encode(panelName(geometry, panel)));
  const line = new TextEncoder().encode(`${' '.repeat(end + 1)}${panelName(geometry, 0)}\n`);
  const { text } = await runtime.evaluate(textRowsEngine, { columns }, { values, line });
  for (let row = 0; names.length > 1 && row < values.length / layout.length; row++) {
    const [x, y] = values.subarray(row * layout.length + position);
    const panel = geometry.detector.panels.findIndex(
      ({ corner: [left, top], width, height }) => x >= left && x <= left + width && y >= top && y <= top + height,
    );
    text.set(names[Math.max(panel, 0)], row * line.length + end + 1);
  }
  return (first, last) => text.subarray(first * line.length, last * line.length);
}

/** CrystFEL's column for the brightest pixel has 0. */
function reflectionValues(
  { first, hkl, counts, sigma, background, x, y }: StillReflections,
  changes: readonly Mat3[],
): Float32Array {
  const values = new Float32Array(REFLECTION_COLUMNS.length * counts.length);
  changes.forEach((change, crystal) => {
    for (let row = first[crystal]; row < first[crystal + 1]; row++) {
      const at = REFLECTION_COLUMNS.length * row;
      for (let i = 0; i < 9; i++) values[at + Math.floor(i / 3)] += change[i] * hkl[3 * row + (i % 3)];
      values[at + 3] = counts[row];
      values[at + 4] = sigma[row];
      values[at + 6] = background[row];
      values[at + 7] = x[row];
      values[at + 8] = y[row];
    }
  });
  return values;
}

async function peakValues(runtime: Runtime, geometry: SweepGeometry, { shots }: MeasuredBlock): Promise<Float32Array> {
  const places = joined(
    Float64Array,
    shots.map((shot) => shot.places),
  );
  const counts = joined(
    Float32Array,
    shots.map((shot) => shot.counts),
  );
  const vectors = await reciprocalVectors(runtime, geometry, places);
  const values = new Float32Array(PEAK_COLUMNS.length * counts.length);
  counts.forEach((count, spot) => {
    const length = norm([vectors[3 * spot], vectors[3 * spot + 1], vectors[3 * spot + 2]]);
    values.set([places[3 * spot], places[3 * spot + 1], 10 * length, count], PEAK_COLUMNS.length * spot);
  });
  return values;
}

function chunkHead(run: StreamedRun, geometry: SweepGeometry, shot: Shot, isIndexed: boolean): string {
  const { sweep, framesBefore } = run;
  const { frame, counts } = shot;
  const name = sweep.frames[frame]?.name ?? sweep.name;
  const inStack = FRAME_OF_A_STACK.exec(name);
  return (
    '----- Begin chunk -----\n' +
    `Image filename: ${oneLine(inStack ? sweep.name : baseName(name))}\nEvent: //${inStack ? Number(inStack[1]) - 1 : ''}\n` +
    `Image serial number: ${framesBefore + frame + 1}\nhit = ${Number(isHit(shot))}\nindexed_by = ${isIndexed ? 'file' : 'none'}\n` +
    `photon_energy_eV = ${(ELECTRONVOLT_ANGSTROMS / geometry.beam.wavelength).toFixed(6)}\n${NOMINAL_BEAM}` +
    `average_camera_length = ${(detectorDistance(geometry.detector) / 1000).toFixed(6)} m\nnum_peaks = ${counts.length}\n` +
    'Peaks from peak search\n  fs/px   ss/px (1/d)/nm^-1   Intensity  Panel\n'
  );
}

/** How far a block's own geometry has the detector from the run's, across the beam. */
function shiftLine({ geometry: usual }: StreamedRun, own: SweepGeometry): string {
  if (own === usual) return '';
  const [from, to] = [usual, own].map((geometry) =>
    apply(toCrystfel(geometry), centreOf(referencePanel(geometry.detector))),
  );
  return `predict_refine/det_shift x = ${(to[0] - from[0]).toFixed(3)} y = ${(to[1] - from[1]).toFixed(3)} mm\n`;
}

function crystalHead(
  run: StreamedRun,
  geometry: SweepGeometry,
  primitive: Mat3,
  crystal: StreamedRun['crystals'][number],
  rows: number,
): string {
  const basis = multiply(crystal.change, primitive);
  const cell = cellOfBasis(basis).map((value, i) => (i < 3 ? value / 10 : value).toFixed(5));
  const orientation = multiply(toCrystfel(geometry), inverse(basis));
  const axes = range(3).map(
    (i) =>
      `${'abc'[i]}star = ${column(orientation, i)
        .map((value) => signed(10 * value, 7))
        .join(' ')} nm^-1\n`,
  );
  // CrystFEL gives all of a crystal's lattice points one size, so this is theirs halfway to the edge.
  const radius = norm([crystal.pointRadius, crystal.spread / (2 * run.dMin), 0]);
  return (
    `--- Begin crystal\nCell parameters ${cell.slice(0, 3).join(' ')} nm, ${cell.slice(3).join(' ')} deg\n` +
    `${axes.join('')}${latticeLines(run)}profile_radius = ${(10 * radius).toFixed(5)} nm^-1\n` +
    shiftLine(run, geometry) +
    `diffraction_resolution_limit = ${(10 / run.dMin).toFixed(2)} nm^-1 or ${run.dMin.toFixed(2)} A\nnum_reflections = ${rows}\n` +
    'Reflections measured after indexing\n   h    k    l          I   sigma(I)       peak background  fs/px  ss/px panel\n'
  );
}

/** Gives the stream a block at a time. */
export async function* streamOf(runtime: Runtime, run: StreamedRun): AsyncGenerator<Uint8Array> {
  const encoder = new TextEncoder();
  yield encoder.encode(headerOf(run));
  let before = 0;
  for (const block of run.blocks) {
    const { shots, lattices, reflections } = block;
    const crystals = run.crystals.slice(before, (before += lattices.length));
    const geometry = block.own ? modelOf(block.own.calibration).geometry : run.geometry;
    const peaks = await textRows(runtime, run.geometry, await peakValues(runtime, geometry, block), PEAK_COLUMNS, 0);
    const values =
      reflections &&
      reflectionValues(
        reflections,
        crystals.map(({ change }) => change),
      );
    const rows = values && (await textRows(runtime, run.geometry, values, REFLECTION_COLUMNS, 7));
    const pieces: (string | Uint8Array)[] = [];
    let [spot, n] = [0, 0];
    for (const shot of shots) {
      if (!run.sweep.frames[shot.frame]) continue;
      pieces.push(
        chunkHead(run, geometry, shot, lattices[n]?.frame === shot.frame),
        peaks(spot, (spot += shot.counts.length)),
        'End of peak list\n',
      );
      for (; lattices[n]?.frame === shot.frame; n++) {
        const [first, end] = reflections!.first.subarray(n);
        pieces.push(
          crystalHead(run, geometry, lattices[n].basis, crystals[n], end - first),
          rows!(first, end),
          'End of reflections\n--- End crystal\n',
        );
      }
      pieces.push('----- End chunk -----\n');
    }
    yield joined(
      Uint8Array,
      pieces.map((piece) => (typeof piece === 'string' ? encoder.encode(piece) : piece)),
    );
  }
}
