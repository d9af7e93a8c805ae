// What `solve` says of blobs and ligands, and pictures of them in their density.
import { sum, range } from '../../numeric/linalg.js';
import { eigensystem } from '../../numeric/matrix.js';
import { type Mat3, subtract, fromRows, cross, type Vec3, apply, row, add, scale, norm } from '../../numeric/vec3.js';
import type { Picture, Overlay, Section, Table } from '../../report/report.js';
import { alignedText } from '../../report/text-table.js';
import { triple } from '../grid.js';
import { type Model, type Residue, isWater, isHydrogen } from '../model.js';
import type { LigandFit, Findings } from '../refinement/result-schemas.js';
import type { ReflectionData } from '../reflections.js';
import type { Blob } from '../result-schemas.js';
import { Surroundings } from '../surroundings.js';
import type { FoundBlob } from './blobs.js';
import type { CellMaps } from './cell-maps.js';

const BLOBS_PRINTED = 5;
const BLOBS_SHOWN = 6;
/** In ångströms: a picture's pixel, how far it reaches beyond its blob, and the half thickness of its slab. */
const VIEW = { pixel: 0.15, margin: 4, slab: 1.5, longest: 15 };
const LONGEST_BOND = 1.9;

const BLOB_COLUMNS = ['Blob', 'Score', 'Volume (Å³)', 'Peak (σ)', 'x', 'y', 'z', 'Near'];

const blobRow = ({ score, volume, peak, centre, nearestAtom }: Blob, n: number): string[] => [
  `${n + 1}`,
  score.toFixed(0),
  volume.toFixed(0),
  peak.toFixed(1),
  ...centre.map((x) => x.toFixed(1)),
  nearestAtom ?? '',
];

function otherSites({ otherBlobs }: LigandFit): string {
  if (otherBlobs.length === 0) return '';
  const numbers = otherBlobs.map((blob) => blob + 1).join(', ');
  return ` It could also fill ${otherBlobs.length > 1 ? 'blobs' : 'blob'} ${numbers}.`;
}

function ligandSentence({
  name,
  placed,
  blob,
  unbiasedCorrelation,
  correlation,
  residue,
  occupancy,
}: LigandFit): string {
  if (blob === null) return `${name} is not placed, as there is no blob.`;
  if (correlation === null)
    return `${name} is not placed: it fits no blob, and blob ${blob + 1} best, with a correlation of ${unbiasedCorrelation!.toFixed(2)}.`;
  const figures = `a correlation of ${correlation.toFixed(2)} at an occupancy of ${occupancy!.toFixed(2)}`;
  return placed
    ? `${name} is bound: as ${residue} in blob ${blob + 1} it has ${figures}.`
    : `${name} is not placed: in blob ${blob + 1} it refined to only ${figures}.`;
}

export const findingsSummary = ({ blobs }: Findings): string =>
  blobs.length
    ? alignedText([BLOB_COLUMNS, ...blobs.slice(0, BLOBS_PRINTED).map(blobRow)])
        .map((line) => `${line.trimEnd()}\n`)
        .join('')
    : '';

export function findingsVerdict({ blobs, ligand }: Findings): string {
  if (ligand) return ligandSentence(ligand) + otherSites(ligand);
  if (!blobs.length) return 'No blob of density is unexplained.';
  const [{ volume, nearestAtom }] = blobs;
  const count =
    blobs.length === 1 ? 'One blob is unexplained, of' : `${blobs.length} blobs are unexplained, the best of`;
  return `${count} ${volume.toFixed(0)} Å³${nearestAtom ? ` near ${nearestAtom}` : ''}.`;
}

/** The directions in which a blob is longest, next longest and flattest. */
function axesOf({ points, centre }: FoundBlob): Mat3 {
  const arms = points.map((point) => subtract(point, centre));
  const { values, vectors } = eigensystem(
    [0, 1, 2].map((i) => [0, 1, 2].map((j) => sum(arms.map((arm) => arm[i] * arm[j])))),
  );
  const [long, middle] = [0, 1, 2].sort((a, b) => values[b] - values[a]).map((k) => triple((axis) => vectors[k][axis]));
  return fromRows(long, middle, cross(long, middle));
}

/** The highest difference density through a slab about the blob's own plane, with the atoms that are in it. */
function blobPicture(
  blob: FoundBlob,
  n: number,
  maps: CellMaps,
  model: Model,
  everything: Surroundings,
  ligand?: Residue,
): Picture {
  const axes = axesOf(blob);
  const local = (position: Vec3): Vec3 => apply(axes, subtract(position, blob.centre));
  const extent = (axis: number): number =>
    blob.points.reduce((most, point) => Math.max(most, Math.abs(local(point)[axis])), 0);
  const reach = Math.min(extent(0) + VIEW.margin, VIEW.longest);
  const depth = Math.max(extent(2), VIEW.slab);
  const side = 2 * Math.ceil(reach / VIEW.pixel);
  const [across, up, through] = [0, 1, 2].map((axis) => row(axes, axis));
  const layers = range(7).map((layer) => add(blob.centre, scale(through, (depth * (layer - 3)) / 3)));
  const values = new Float32Array(side * side).map((_, at) => {
    const inPlane = add(
      scale(across, VIEW.pixel * ((at % side) + 0.5 - side / 2)),
      scale(up, VIEW.pixel * (side / 2 - Math.floor(at / side) - 0.5)),
    );
    return layers.reduce((most, layer) => Math.max(most, maps.difference.at(add(layer, inPlane))), 0);
  });

  const shown = everything
    .near(blob.centre, 1.5 * reach)
    .map(({ atom, position }) => ({ residue: model.residues[model.atoms.residue[atom]], at: local(position()) }))
    .filter(({ at, residue }) => Math.abs(at[2]) < depth + VIEW.slab || residue === ligand);
  const overlayOf = (name: string, shape: Overlay['shape'], points: Vec3[]): Overlay => ({
    name,
    shape,
    radius: 2,
    x: points.map(([x]) => side / 2 + x / VIEW.pixel),
    y: points.map(([, y]) => side / 2 - y / VIEW.pixel),
  });
  const bondsOf = (keep: (residue: Residue) => boolean): Vec3[] => {
    const own = shown.filter(({ residue }) => keep(residue)).map(({ at }) => at);
    return own.flatMap((a, k) =>
      own.slice(0, k).flatMap((b): Vec3[] => (norm(subtract(a, b)) < LONGEST_BOND ? [a, b, [NaN, NaN, NaN]] : [])),
    );
  };
  return {
    kind: 'picture',
    title: `Blob ${n + 1}`,
    width: side,
    height: side,
    isSmall: true,
    values,
    range: [1, Math.max(blob.peak, 5)],
    colours: 'grey',
    overlays: [
      overlayOf(
        'Model',
        'path',
        bondsOf((residue) => residue !== ligand && !isWater(residue)),
      ),
      overlayOf(
        'Waters',
        'cross',
        shown.filter(({ residue }) => isWater(residue)).map(({ at }) => at),
      ),
      ...(ligand
        ? [
            overlayOf(
              ligand.name,
              'path',
              bondsOf((residue) => residue === ligand),
            ),
          ]
        : []),
    ],
    caption: `mFo − DFc without a ligand, from 1σ to ${Math.max(blob.peak, 5).toFixed(0)}σ, through ${(2 * depth).toFixed(0)} Å. The picture is ${(side * VIEW.pixel).toFixed(0)} Å wide.`,
  };
}

/** A placed ligand is the model's last residue. */
export function findingsSection(
  findings: Findings,
  blobs: readonly FoundBlob[],
  maps: CellMaps,
  model: Model,
  data: ReflectionData,
): Section {
  const { ligand } = findings;
  const everything = Surroundings.of(
    data,
    model.atoms,
    (atom) => blobs.length > 0 && !isHydrogen(model.atoms.element[atom]),
  );
  const table: Table = {
    kind: 'table',
    title: 'Blobs',
    columns: BLOB_COLUMNS,
    rows: blobs.map(blobRow),
    marked: ligand?.placed ? [ligand.blob!] : [],
  };
  const ligandIn = (n: number): Residue | undefined =>
    ligand?.placed && ligand.blob === n ? model.residues.at(-1) : undefined;
  return {
    title: 'Unexplained density',
    blocks: [
      { kind: 'text', text: findingsVerdict(findings) },
      ...blobs.slice(0, BLOBS_SHOWN).map((blob, n) => blobPicture(blob, n, maps, model, everything, ligandIn(n))),
      ...(blobs.length ? [table] : []),
    ],
  };
}
