// The plots of `isobit azint`.
import type { Block } from '../../../report/report.js';
import type { Profile } from '../azimuthal.js';
import type { Region, RegionSum } from '../regions.js';

/** The corrected mean of each ring, over all its sectors. */
export function radialMeans({ twoTheta, counts, polarised }: Profile): Float64Array {
  const [total, weight] = [new Float64Array(twoTheta.length), new Float64Array(twoTheta.length)];
  counts.forEach((count, bin) => {
    total[bin % total.length] += count;
    weight[bin % total.length] += polarised[bin];
  });
  return total.map((count, ring) => count / weight[ring]);
}

export function profileBlocks(
  profile: Profile,
  byQ: boolean,
  regions: readonly Region[],
  sums: RegionSum[][],
): Block[] {
  const { twoTheta, q, azimuth, counts, polarised } = profile;
  const caption = 'Corrected for solid angle and polarisation.';
  const series = [{ x: byQ ? q : twoTheta, y: radialMeans(profile) }];
  const blocks: Block[] = [
    {
      kind: 'plot',
      title: 'Radial profile',
      x: { label: byQ ? 'q (1/Å)' : '2θ (°)' },
      y: { label: 'Counts per pixel', min: 0 },
      series,
      caption,
    },
  ];
  if (azimuth.length > 1) {
    // Each sector takes as many rows as make the picture readable.
    const [width, rows] = [twoTheta.length, Math.ceil(twoTheta.length / 3 / azimuth.length)];
    const values = new Float32Array(counts.length * rows).map((_, i) => {
      const bin = Math.floor(i / width / rows) * width + (i % width);
      return counts[bin] / polarised[bin];
    });
    blocks.push({
      kind: 'picture',
      title: 'By azimuth',
      width,
      height: azimuth.length * rows,
      values,
      colours: 'heat',
      caption: 'Rings from left to right, and sectors from top to bottom. With the right geometry, rings are straight.',
    });
  }
  if (regions.length > 0 && sums.length > 1) {
    const traces = regions
      .slice(0, 8)
      .map(({ name }, i) => ({
        name,
        x: sums.map((_, frame) => frame + 1),
        y: sums.map((ofFrame) => (ofFrame[i].pixels ? ofFrame[i].counts : NaN)),
      }));
    blocks.push({
      kind: 'plot',
      title: 'Regions by frame',
      x: { label: 'Frame' },
      y: { label: 'Counts', min: 0 },
      series: traces,
    });
  }
  return blocks;
}
