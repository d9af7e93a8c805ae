// What became of each crystal, for the summary and the report.
import { fixed } from '../../../report/numbers.js';
import type { Block, Plot } from '../../../report/report.js';
import type { CrystalResult } from '../result-schemas.js';

const REASONS = {
  cell: 'another cell',
  correlation: 'other intensities',
  deltaCcHalf: 'lowering CC½',
  option: '--exclude-frames',
};

const isReindexed = ({ reindex }: CrystalResult): boolean => reindex !== 'h,k,l';

/** Nothing for one crystal. */
export function crystalLines(crystals: readonly CrystalResult[]): string[] {
  if (crystals.length === 0) return [];
  const kept = crystals.filter(({ leftOut }) => !leftOut);
  const reindexed = kept.filter(isReindexed).length;
  const groups = new Map<string, string[]>();
  for (const { name, leftOut, cluster } of crystals) {
    if (!leftOut) continue;
    const isCluster = cluster > 1 && crystals.filter((other) => other.cluster === cluster).length > 1;
    const heading = `Left out for ${REASONS[leftOut]}${isCluster ? `, and alike among themselves (cluster ${cluster})` : ''}`;
    groups.set(heading, [...(groups.get(heading) ?? []), name]);
  }
  return [
    `${kept.length} of ${crystals.length} crystals or sweeps merged${reindexed > 0 ? `, ${reindexed} of them reindexed to match the first` : ''}`,
    ...[...groups].map(([heading, names]) => `${heading}: ${names.join(', ')}`),
  ];
}

export function crystalBlocks(crystals: readonly CrystalResult[]): Block[] {
  const plot = (title: string, label: string, value: (crystal: CrystalResult) => number, caption: string): Plot => ({
    kind: 'plot',
    title,
    x: { label: 'Crystal' },
    y: { label },
    series: ['Merged', 'Left out'].map((name, isOut) => ({
      name,
      style: 'points',
      x: crystals.map((_, i) => i + 1),
      y: crystals.map((crystal) => (Number(crystal.leftOut !== null) === isOut ? value(crystal) : NaN)),
    })),
    caption,
  });
  return [
    {
      kind: 'table',
      columns: ['', 'Name', 'Cell', 'Reindexed as', 'Cluster', 'CC', 'ΔCC½', 'Left out for'],
      rows: crystals.map(({ name, cell, reindex, cluster, cc, deltaCcHalf, leftOut }, i) => [
        String(i + 1),
        name,
        fixed(cell, 2),
        reindex,
        fixed(cluster, 0),
        fixed(cc, 3),
        fixed(deltaCcHalf, 4),
        leftOut ? REASONS[leftOut] : '',
      ]),
      marked: crystals.flatMap(({ leftOut }, i) => (leftOut ? i : [])),
    },
    plot(
      'Correlation with the largest cluster',
      'CC',
      ({ cc }) => cc,
      'Before scaling, and as it would be without noise.',
    ),
    plot(
      'Gain in CC½',
      'ΔCC½',
      ({ deltaCcHalf }) => deltaCcHalf,
      "With the crystal less without it, on the crystal's own reflections.",
    ),
  ];
}
