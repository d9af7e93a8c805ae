// What a finished merge puts in result.json: its statistics, and the diagnosis.
import { hasInversion, latticeOf } from '../../crystal/space-group.js';
import { sum } from '../../numeric/linalg.js';
import { firstFrames, rowsOf } from './dataset.js';
import { anomalousSignal } from './diagnosis/anomalous.js';
import { findDamage } from './diagnosis/damage.js';
import { diagnosticsOf, type IceTreatment } from './diagnosis/findings.js';
import { NO_MEASURES, cellGrowthOf, measureIntensities } from './diagnosis/measures.js';
import type { AnomalousSignal, Measures } from './diagnosis/result-schemas.js';
import { testTwinning, wilsonB } from './intensity-tests.js';
import type { Job } from './job.js';
import type { FrameResult, MergingResult, Rejected } from './result-schemas.js';
import { rounded } from './result.js';
import type { FinalScaling } from './scaling/scaling.js';
import { USUAL_CC_HALF_LIMIT } from './statistics.js';
import type { Lattice } from './symmetry/lattice.js';
import { suffixOf, type MergedSet } from './wavelengths.js';

export interface Outcome extends Pick<
  MergingResult,
  'symmetry' | 'corrections' | 'scaled' | 'cellErrors' | 'crystals'
> {
  /** All the data, and each wavelength. With one wavelength they are the same. */
  together: MergedSet;
  dataSets: readonly MergedSet[];
  lattice: Lattice;
  ice: IceTreatment;
  /** Says that nothing could be tested or scaled. */
  tooFew: boolean;
  areStills: boolean;
  /** NaN where that is not known. */
  overloads: number;
}

function frameResults(
  { dataset: { sweeps, appliedScales, appliedB }, exclusions }: Job,
  { model, frames, badFrames }: FinalScaling,
): FrameResult[] {
  const { scale, b } = model.frameScales();
  const first = firstFrames(sweeps);
  return sweeps.flatMap((sweep, i) =>
    frames.slice(first[i], first[i + 1]).map(({ observations, rejected, iOverSigma, rMerge, cc }, frame) => {
      const at = first[i] + frame;
      const applied = appliedScales?.[at] ?? 1;
      const angle = sweep.step ? sweep.start + (frame + 0.5) * sweep.step : NaN;
      const excluded = exclusions.frames[at] === 1;
      const used = applied > 0 && !badFrames[at] && !excluded;
      return {
        batch: sweep.firstBatch + frame,
        sweep: i + 1,
        angle,
        scale: scale[at] * applied,
        b: b[at] + (appliedB?.[at] ?? 0),
        used,
        excluded,
        observations,
        rejected,
        iOverSigma,
        rMerge,
        cc,
      };
    }),
  );
}

function errorModelOf({ scaling: { errors } }: MergedSet): MergingResult['errorModel'] {
  const { a, b, c, matesApart } = errors;
  const bins = errors.bins.map(({ intensity, count, variance }) => ({ intensity, count, variance }));
  return { a, b, c, isa: 1 / (a * b), matesApart, bins };
}

function rowCounts({ together: { set }, dataSets }: Outcome): MergingResult['rows'] {
  const { dataset, measured } = set.job;
  const total = (count: (own: MergedSet) => number): number => sum(dataSets.map(count));
  const rejected = (kind: keyof Rejected): number => total(({ scaling }) => scaling.rejected[kind]);
  return {
    given: rowsOf(dataset),
    unmeasured: rowsOf(dataset) - measured,
    beyondLimits: measured - set.observations - set.excluded + total(({ beyond }) => beyond),
    excluded: set.excluded,
    absent: total(({ absent }) => absent),
    discordant: rejected('discordant'),
    beyondWilson: rejected('beyondWilson'),
    onBadFrames: rejected('onBadFrames'),
    faded: rejected('faded'),
  };
}

const SIGNALS: AnomalousSignal['signal'][] = ['unknown', 'none', 'weak', 'strong'];

const strongestOf = (signals: readonly AnomalousSignal[]): AnomalousSignal | null =>
  signals.toSorted((a, b) => SIGNALS.indexOf(b.signal) - SIGNALS.indexOf(a.signal) || b.cc - a.cc)[0] ?? null;

async function measuresOf(outcome: Outcome, frames: readonly FrameResult[], meanL: number): Promise<Measures> {
  const { together, dataSets, lattice, overloads } = outcome;
  const { job, setting } = together.set;
  const known = { ...NO_MEASURES, cellGrowth: cellGrowthOf(job.dataset.sweeps), overloads };
  if (outcome.tooFew) return known;
  const ccHalfLimit = job.options.ccHalfLimit || USUAL_CC_HALF_LIMIT;
  return {
    ...known,
    ...(await measureIntensities(job.runtime, { ...together, setting, lattice }, ccHalfLimit, meanL)),
    damage: outcome.areStills ? null : await findDamage(dataSets, frames, together.overall.dMin),
  };
}

export async function resultOf(outcome: Outcome): Promise<MergingResult> {
  const { together, dataSets, tooFew, ice } = outcome;
  const { merged, wilson, overall, shells } = together;
  const { job, setting } = together.set;
  const twinning = (!tooFew && testTwinning(merged, wilson, setting.group)) || null;
  const frames = frameResults(job, together.scaling);
  const haveMates = tooFew || hasInversion(setting.group) ? [] : dataSets;
  const signals = haveMates.map((own) => anomalousSignal(own.merged, own.scaling.errors.matesApart));
  const figures = rounded<Omit<MergingResult, 'diagnostics'>>({
    cell: setting.cell,
    cellErrors: outcome.cellErrors,
    lattice: latticeOf(setting.group),
    spaceGroup: setting.group.name,
    overall,
    shells,
    scaled: outcome.scaled,
    resolution: {
      by: job.options.dMin === undefined ? together.limit.by : 'option',
      dMin: overall.dMin,
      edge: 1 / Math.sqrt(together.edge),
    },
    symmetry: outcome.symmetry,
    corrections: outcome.corrections,
    errorModel: errorModelOf(together),
    rows: rowCounts(outcome),
    wilsonB: tooFew ? NaN : wilsonB(wilson),
    twinning,
    iceRings: ice.rings,
    measures: { ...(await measuresOf(outcome, frames, twinning?.meanL ?? NaN)), anomalous: strongestOf(signals) },
    crystals: outcome.crystals,
    wavelengths: (dataSets.length > 1 ? dataSets : []).map((own, i) => ({
      wavelength: own.wavelength,
      sweeps: own.sweeps.map((sweep) => sweep + 1),
      suffix: suffixOf(i),
      overall: own.overall,
      shells: own.shells,
      errorModel: errorModelOf(own),
      anomalous: signals[i] ?? null,
    })),
    frames,
  });
  return { ...figures, diagnostics: diagnosticsOf(figures, ice) };
}
