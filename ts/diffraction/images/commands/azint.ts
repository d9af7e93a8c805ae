// `isobit azint`: azimuthal integration, and sums over regions of interest.
import { AnalysisError } from '../../../base/errors.js';
import { type Cell, csvText } from '../../../io/csv.js';
import type { Analysis } from '../../../job/analysis.js';
import { keepingWarnings } from '../../../job/warnings.js';
import { sum } from '../../../numeric/linalg.js';
import { pageOf } from '../../../report/lazy-page.js';
import type { Block } from '../../../report/report.js';
import { integrateAzimuthally, type Profile } from '../azimuthal.js';
import { openImages } from '../open.js';
import { AZINT_COMMAND, type AzintOptions } from '../options.js';
import { withBeamCentre } from '../placement.js';
import { readRegions, type Region, type RegionSum } from '../regions.js';
import type { SweepSummary, AzintResult } from '../result-schemas.js';
import type { Quantity, Sweep } from '../sweep.js';
import { profileBlocks, radialMeans } from './azint-report.js';
import { estimate, scanIfAsked, summarise } from './common.js';
import { counted, framePicture, MAX_SECTIONS, pointText, prescanText, scanText, sweepFacts } from './sweep-report.js';

// prettier-ignore
const PROFILE_COLUMNS = [
  'two_theta_deg', 'q_per_angstrom', 'azimuth_deg', 'n_pixels', 'sum_counts', 'mean_uncorrected', 'mean_solid_angle',
  'mean_solid_angle_polarization', 'sigma', 'sweep',
];
const REGION_COLUMNS = ['sweep', 'frame', 'region', 'sum_counts', 'n_pixels', 'mean', 'maximum', 'n_saturated'];

/** Undefined, an empty cell, stands for a value that does not exist. */
const cell = (value: number, digits = 8): number | undefined =>
  Number.isFinite(value) ? Number(value.toPrecision(digits)) : undefined;

function profileRows(
  number: number,
  { twoTheta, q, azimuth, counts, pixels, solidAngle, polarised }: Profile,
  gain: number,
): Cell[][] {
  return Array.from(counts, (total, bin) => {
    const [ring, sector] = [bin % twoTheta.length, Math.floor(bin / twoTheta.length)];
    const means = [
      total / pixels[bin],
      total / solidAngle[bin],
      total / polarised[bin],
      Math.sqrt(gain * total) / polarised[bin],
    ];
    return [
      cell(twoTheta[ring]),
      cell(q[ring]),
      cell(azimuth[sector]),
      pixels[bin],
      total,
      ...means.map((mean) => cell(mean)),
      number,
    ];
  });
}

function regionRows(number: number, regions: readonly Region[], sums: RegionSum[][]): Cell[][] {
  const row = (frame: number, { counts, pixels, saturated, maximum }: RegionSum, i: number): Cell[] => [
    number,
    frame + 1,
    regions[i].name,
    counts,
    pixels,
    cell(counts / pixels),
    maximum,
    saturated,
  ];
  return sums.flatMap((ofFrame, frame) => ofFrame.map((found, i) => row(frame, found, i)));
}

function centred(sweep: Sweep, found: SweepSummary['prescan']): Sweep {
  const [centre] = found?.beamCentres ?? [];
  if (!centre) throw new AnalysisError(`${sweep.name}: the image does not show where the beam is; give --beam-centre`);
  const detector = withBeamCentre(sweep.detector, [centre.x, centre.y], sweep.beam.direction);
  return { ...sweep, detector, unknown: sweep.unknown.filter((quantity) => quantity !== 'beamCentre') };
}

export const azintAnalysis: Analysis<AzintOptions, AzintResult, Sweep[]> = {
  name: 'azint',
  outputs: ({ roi, perFrame }) => [
    'profile.csv',
    ...(roi === undefined ? [] : ['roi.csv']),
    ...(perFrame ? [{ folder: 'frames', pattern: /^profile_\d+_\d+\.csv$/ }] : []),
  ],
  options: AZINT_COMMAND,
  estimate,
  prepare(options, files) {
    const centre: Quantity[] = options.findBeamCentre ? [] : ['beamCentre'];
    return openImages(files, options.images, options, ['pixelSize', 'distance', ...centre]);
  },
  async run(options, outer, sweeps) {
    const context = keepingWarnings(outer);
    const regions = options.roi === undefined ? undefined : await readRegions(context.files, options.roi);
    const result: AzintResult = { sweeps: [] };
    const [sections, lines]: [{ title: string; blocks: Block[] }[], string[]] = [[], []];
    const [tables, regionTables]: Cell[][][][] = [[], []];
    for (const opened of sweeps) {
      opened.warnings.forEach(context.warn);
      const [scanned, found] = await scanIfAsked(context, opened, options.prescan || options.findBeamCentre);
      const masked = options.prescan ? scanned : { ...scanned, mask: opened.mask };
      const sweep = options.findBeamCentre ? centred(masked, found) : masked;
      const [number, { gain }] = [result.sweeps.length + 1, sweep.detector];
      const writeFrame = async (frame: number, own: Profile): Promise<void> => {
        if (sweep.frames[frame])
          await context.write(
            `frames/profile_${number}_${String(frame + 1).padStart(5, '0')}.csv`,
            csvText(PROFILE_COLUMNS, profileRows(number, own, gain)),
          );
      };
      const { profile, regionSums } = await integrateAzimuthally(context, sweep, {
        ...options,
        regions,
        onFrame: options.perFrame ? writeFrame : undefined,
      });
      const [counts, pixels, means] = [sum(profile.counts), sum(profile.pixels), radialMeans(profile)];
      if (pixels === 0) throw new AnalysisError(`${sweep.name}: no usable pixel lies in the range of the integration`);
      const strongestTwoTheta =
        profile.twoTheta[
          means.reduce((best, mean, ring) => (mean > means[best] ? ring : best), means.findIndex(Number.isFinite))
        ];
      const totals = regions?.map(({ name }, i) => ({
        name,
        counts: sum(regionSums.map((frame) => frame[i].counts)),
        pixels: sum(regionSums.map((frame) => frame[i].pixels)),
      }));
      const summary = {
        ...summarise(sweep, found),
        rings: means.length,
        sectors: profile.azimuth.length,
        counts,
        pixels,
        strongestTwoTheta,
        regions: totals,
      };

      result.sweeps.push(summary);
      tables.push(profileRows(number, profile, gain));
      regionTables.push(regionRows(number, regions ?? [], regionSums));
      const bins = counted(summary.rings, 'ring') + (summary.sectors > 1 ? ` of ${summary.sectors} sectors` : '');
      lines.push(
        `${sweep.name}: ${scanText(summary)} in ${bins} about ${pointText(summary.beamCentre ?? []) || 'a beam that misses the detector'}; the strongest is at 2θ = ${strongestTwoTheta.toFixed(3)}°`,
      );
      if (found && options.prescan) lines.push(`  pre-scan: ${prescanText(found)}`);
      if (sections.length === MAX_SECTIONS) continue;
      const rows = totals?.map(({ name, counts, pixels }) => [
        name,
        `${counts}`,
        `${pixels}`,
        `${cell(counts / pixels, 5) ?? ''}`,
      ]);
      const blocks: Block[] = [
        sweepFacts(sweep, summary, [['Bins', bins]]),
        ...profileBlocks(profile, options.unit === 'q', regions ?? [], regionSums),
        ...(rows
          ? [{ kind: 'table' as const, title: 'Regions', columns: ['Region', 'Counts', 'Pixels', 'Mean'], rows }]
          : []),
        await framePicture(context, sweep, sweep.frames.findIndex(Boolean)),
      ];
      sections.push({ title: sweep.name, blocks });
    }
    return {
      result,
      files: {
        'profile.csv': csvText(PROFILE_COLUMNS, tables.flat()),
        ...(regions && { 'roi.csv': csvText(REGION_COLUMNS, regionTables.flat()) }),
      },
      report: pageOf({ title: 'Azimuthal integration', warnings: context.warnings, sections }),
      summary: lines.join('\n'),
    };
  },
};
