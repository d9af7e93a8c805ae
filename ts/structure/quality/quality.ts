// What a crystallographer checks in a finished model: its backbone, its clashes, and its fit to the density along each chain.
import { sum, median } from '../../numeric/linalg.js';
import type { Picture, Overlay, Axis, Plot, Section, Table } from '../../report/report.js';
import { Crystal } from '../crystal.js';
import { type Model, type Residue, residueLabel, isWater } from '../model.js';
import type { Quality, ModelStatistics } from '../refinement/result-schemas.js';
import type { Scaled } from '../scale.js';
import { polymersOf } from '../sequences.js';
import { type BackboneAngles, backboneAngles, allowedRegions, MAP_STEP } from './backbone.js';
import { densityFit } from './density-fit.js';

/** A residue with a lower real-space correlation is worth a look. */
const POOR_FIT = 0.8;
const MOST_LISTED = 50;
const MOST_CHAINS_SHOWN = 12;

export interface ModelQuality {
  result: Quality;
  /** Of each residue. */
  correlations: Float32Array;
  angles: BackboneAngles[];
}

export async function assessQuality(crystal: Crystal, model: Model, scaled: Scaled): Promise<ModelQuality> {
  const { atoms, residues } = model;
  const { correlations } = await densityFit(crystal, model, scaled);
  const angles = backboneAngles(model);
  const inPolymers = new Set(polymersOf(model).flatMap((polymer) => polymer.residues));
  const fits = residues.map((residue, r) => ({ residue, correlation: correlations[r] }));
  const ofPolymers = fits.filter(({ residue }) => inPolymers.has(residue));
  const meanOver = (values: Float64Array, { first, end }: Residue): number =>
    sum(values.subarray(first, end)) / (end - first);
  const result: Quality = {
    ramachandran: {
      residues: angles.length,
      outliers: angles
        .filter(({ isOutlier }) => isOutlier)
        .map(({ residue, phi, psi }) => ({ residue: residueLabel(residue), phi, psi })),
    },
    densityFit: {
      median: ofPolymers.length ? median(ofPolymers.map(({ correlation }) => correlation)) : null,
      poor: ofPolymers
        .filter(({ correlation }) => correlation < POOR_FIT)
        .sort((a, b) => a.correlation - b.correlation)
        .slice(0, MOST_LISTED)
        .map(({ residue, correlation }) => ({ residue: residueLabel(residue), correlation })),
      ligands: fits
        .filter(({ residue }) => !inPolymers.has(residue) && !isWater(residue))
        .map(({ residue, correlation }) => ({
          residue: residueLabel(residue),
          correlation,
          occupancy: meanOver(atoms.occupancy, residue),
          b: meanOver(atoms.b, residue),
        })),
    },
  };
  return { result, correlations, angles };
}

function ramachandranPicture({ angles, result }: ModelQuality): Picture {
  const side = 360;
  const overlay = (
    name: string,
    shape: Overlay['shape'],
    radius: number,
    keep: (angle: BackboneAngles) => boolean,
  ): Overlay => {
    const own = angles.filter(keep);
    return {
      name: `${name} (${own.length})`,
      shape,
      radius,
      x: own.map(({ phi }) => phi + 180),
      y: own.map(({ psi }) => 180 - psi),
    };
  };
  const regions = allowedRegions();
  const cellOf = (degrees: number): number => Math.floor(degrees / MAP_STEP);
  const axis = (label: string): Required<Pick<Axis, 'label' | 'min' | 'max'>> => ({ label, min: -180, max: 180 });
  return {
    kind: 'picture',
    title: 'Ramachandran plot',
    width: side,
    height: side,
    values: new Float32Array(side * side).map((_, at) =>
      Number(regions[cellOf(side - 1 - Math.floor(at / side))][cellOf(at % side)]),
    ),
    range: [0, 7],
    colours: 'grey',
    axes: { x: axis('φ (°)'), y: axis('ψ (°)') },
    overlays: [
      overlay('Residues', 'circle', 1.5, ({ residue, isOutlier }) => residue.name !== 'GLY' && !isOutlier),
      overlay('Outliers', 'square', 4, ({ isOutlier }) => isOutlier),
      overlay('Glycines', 'cross', 2.5, ({ residue }) => residue.name === 'GLY'),
    ],
    caption: `Grey is what a hard-sphere alanine can reach. Outliers: ${
      result.ramachandran.outliers
        .slice(0, 20)
        .map(({ residue }) => residue)
        .join(', ') || 'none'
    }.`,
  };
}

function chainPlots(model: Model, { correlations }: ModelQuality): Plot[] {
  return polymersOf(model)
    .slice(0, MOST_CHAINS_SHOWN)
    .map(({ chain, residues }) => {
      // A gap in the numbering leaves a gap in the line.
      const points = residues.flatMap((residue, n) => [
        ...(n > 0 && residue.number > residues[n - 1].number + 1 ? [[residue.number - 1, NaN]] : []),
        [residue.number, correlations[model.atoms.residue[residue.first]]],
      ]);
      return {
        kind: 'plot',
        title: `Fit to the density${chain && `, chain ${chain}`}`,
        x: { label: 'Residue' },
        y: { label: 'Real-space correlation', max: 1 },
        series: [{ x: points.map(([x]) => x), y: points.map(([, y]) => y) }],
        guides: [{ y: POOR_FIT }],
      };
    });
}

export function qualitySection(model: Model, quality: ModelQuality, { clashes, clashCount }: ModelStatistics): Section {
  const { ligands } = quality.result.densityFit;
  const clashTable: Table = {
    kind: 'table',
    title: 'Clashes',
    columns: ['Atoms', 'Overlap (Å)'],
    rows: clashes.slice(0, 15).map(({ atoms, overlap }) => [atoms.join(', '), overlap.toFixed(2)]),
    caption: `The worst of ${clashCount} overlaps of 0.5 Å or more, with riding hydrogens and symmetry mates.`,
  };
  const ligandTable: Table = {
    kind: 'table',
    title: 'Ligands and ions',
    columns: ['Residue', 'Correlation', 'Occupancy', 'B (Å²)'],
    rows: ligands.map(({ residue, correlation, occupancy, b }) => [
      residue,
      correlation.toFixed(2),
      occupancy.toFixed(2),
      b.toFixed(1),
    ]),
  };
  return {
    title: 'Backbone, clashes and density',
    blocks: [
      ...(quality.angles.length ? [ramachandranPicture(quality)] : []),
      clashCount ? clashTable : { kind: 'text', text: 'No atoms overlap by 0.5 Å.' },
      ...(ligands.length ? [ligandTable] : []),
      ...chainPlots(model, quality),
    ],
  };
}
