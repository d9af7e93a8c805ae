// The course of merging many crystals: one way of indexing for all, the largest cluster by cell and by correlation, and then
// none that lowers CC½.
import { roundMatrix, sameMatrix } from '../../../crystal/point-group.js';
import { changeCell, type UncertainCell, type UnitCell } from '../../../crystal/unit-cell.js';
import { indicesWhere } from '../../../numeric/linalg.js';
import { IDENTITY, multiply, type Mat3 } from '../../../numeric/vec3.js';
import { crystalOfFrames, type Crystal, type Dataset } from '../dataset.js';
import { withoutSweeps } from '../exclusions.js';
import { sampleShare, withDataset, type Job } from '../job.js';
import { reindexSweeps } from '../observations.js';
import { ReflectionSet } from '../reflection-set.js';
import type { CrystalResult } from '../result-schemas.js';
import { scaleRoughly, type Scaling } from '../scaling/scaling.js';
import { describeChange, settingOf, type Setting } from '../setting.js';
import { wavelengthsOf } from '../wavelengths.js';
import { Correlations, LEAST_CC_OF_ONE_FORM, clusterByCell, meanCell } from './clusters.js';
import { contributionsOf, harmfulCrystals } from './delta-cc-half.js';
import { sampleEquivalents } from './equivalents.js';
import { alignCrystals } from './indexing-ambiguity.js';

/** Of two crystals that differ, neither can be called the odd one. */
const LEAST_FOR_MAJORITY = 3;
const MOST_ROUNDS = 8;

type Judged = Crystal & Pick<CrystalResult, 'cc' | 'deltaCcHalf' | 'cluster' | 'leftOut'>;

export class CrystalSelection {
  private readonly crystals: Judged[];
  /** What reindexes each crystal, beyond what its source did. */
  private ways: Mat3[];

  /** A job without several crystals passes through unchanged. */
  constructor({ dataset: { crystals = [], sweeps }, exclusions }: Job) {
    const owners = crystalOfFrames(sweeps);
    const [present, used] = [new Set(owners), new Set(owners.filter((_, frame) => !exclusions.frames[frame]))];
    const reasonOf = (i: number): Judged['leftOut'] => (used.has(i) ? null : present.has(i) ? 'option' : 'cell');
    this.crystals = crystals.map((crystal, i) => ({
      ...crystal,
      cc: NaN,
      deltaCcHalf: NaN,
      cluster: NaN,
      leftOut: reasonOf(i),
    }));
    this.ways = crystals.map(() => IDENTITY);
  }

  private get kept(): number[] {
    return indicesWhere(this.crystals.length, (i) => !this.crystals[i].leftOut);
  }

  /** The job with its crystals indexed alike, and without those outside the largest cluster. */
  async compare(job: Job): Promise<Job> {
    const { crystals, kept } = this;
    if (kept.length < 2 || job.measured === 0) return this.applyTo(job);
    job.context.progress('comparing crystals');
    const equivalents = await sampleEquivalents(job, crystals.length);
    const alignment = alignCrystals(equivalents, kept[0]);
    this.ways = alignment.ways.map((way, i) =>
      kept.includes(i) ? equivalents.rotations.onGivenIndices(way) : IDENTITY,
    );
    for (const i of indicesWhere(crystals.length, (i) => !sameMatrix(this.ways[i], IDENTITY))) {
      crystals[i].cell = changeCell(this.ways[i], crystals[i].cell);
      crystals[i].change = roundMatrix(multiply(this.ways[i], crystals[i].change), 12);
    }

    const correlations = new Correlations(equivalents, alignment);
    const byCell = clusterByCell(
      crystals.map(({ cell }) => cell),
      kept,
    );
    const clusters = byCell.flatMap((members) => correlations.clusters(members)).sort((a, b) => b.length - a.length);
    const [largest] = clusters;
    clusters.forEach((members, cluster) => members.forEach((i) => (crystals[i].cluster = cluster + 1)));
    for (const i of kept)
      crystals[i].cc = correlations.cc(
        [i],
        (largest.length > 1 ? largest : kept).filter((other) => other !== i),
      );
    if (this.maySelect(job) && largest.length > 1) {
      const sameCell = byCell.find((members) => members.includes(largest[0]))!;
      for (const i of kept.filter((own) => !largest.includes(own)))
        crystals[i].leftOut = sameCell.includes(i) ? 'correlation' : 'cell';
    }
    this.warn(job, alignment.undecided);
    return this.applyTo(await withDataset(job, await this.reindexed(job, job.dataset)));
  }

  /** A data set with the source's indices, indexed as `compare` chose. */
  async reindexed({ runtime }: Job, dataset: Dataset): Promise<Dataset> {
    if (this.crystals.length === 0) return dataset;
    const changes = dataset.sweeps.map(({ crystal = 0 }) => this.ways[crystal]);
    const cell = meanCell(this.kept.map((i) => this.crystals[i].cell));
    return { ...dataset, ...(await reindexSweeps(runtime, dataset, changes)), cell };
  }

  /** Leaves out the crystals that lower CC½, the worst first, and scales the others again. */
  async weed(start: Job, setting: Setting, first: Scaling): Promise<[Job, Scaling]> {
    const { crystals } = this;
    let [job, scaling] = [start, first];
    const least = Math.floor(this.kept.length / 2) + 1;
    for (let round = 0; this.kept.length > 1; round++) {
      using set = await ReflectionSet.sort(job, setting, { lots: [0, sampleShare(job)] });
      if (round > 0) scaling = await scaleRoughly(set, scaling.model, scaling.wilson);
      const contributions = await contributionsOf(set, scaling, crystals.length);
      for (const i of this.kept) crystals[i].deltaCcHalf = contributions[i].deltaCcHalf;
      if (round === MOST_ROUNDS || !this.maySelect(job)) break;
      const before = this.kept.length;
      for (const i of harmfulCrystals(contributions, this.kept))
        if (this.kept.length > least && !this.isLastOfWavelength(job, i)) crystals[i].leftOut = 'deltaCcHalf';
      if (this.kept.length === before) break;
      job = this.applyTo(job);
    }
    return [job, scaling];
  }

  /** The mean over the crystals that are kept, where they have cells of their own. Its errors are from their spread. */
  cell(): UncertainCell | undefined {
    const cells = this.kept.map((i) => this.crystals[i].cell);
    if (cells.every((cell) => cell.every((value, i) => value === cells[0][i]))) return undefined;
    const mean = meanCell(cells);
    const share = 1 / Math.sqrt(cells.length * (cells.length - 1));
    const deviates = cells.map(
      (cell) => mean.map((value, i) => value + share * (cell[i] - value)) as unknown as UnitCell,
    );
    return { cell: mean, deviates: cells.length < LEAST_FOR_MAJORITY ? [] : deviates };
  }

  results({ dataset: { sweeps } }: Job, { group, change }: Setting): CrystalResult[] {
    return this.crystals.map(({ name, cell, change: own, ...judgement }, i) => {
      const numbers = indicesWhere(sweeps.length, (s) => sweeps[s].crystal === i).map((s) => s + 1);
      const isOfThisForm = numbers.length > 0;
      return {
        name,
        sweeps: numbers,
        cell: isOfThisForm ? settingOf(group, change, cell).cell : cell,
        reindex: describeChange(own),
        ...judgement,
      };
    });
  }

  private maySelect({ options }: Job): boolean {
    return !options.keepCrystals && options.rejection !== false && this.kept.length >= LEAST_FOR_MAJORITY;
  }

  /** Another wavelength differs for good reasons, and its data set is wanted. */
  private isLastOfWavelength(job: Job, crystal: number): boolean {
    const isOthers = (sweep: number): boolean => {
      const { crystal: owner = 0 } = job.dataset.sweeps[sweep];
      return owner !== crystal && !this.crystals[owner].leftOut;
    };
    return wavelengthsOf(job).some(({ sweeps }) => !sweeps.some(isOthers));
  }

  private applyTo(job: Job): Job {
    const isLeftOut = ({ crystal = 0 }: Dataset['sweeps'][number]): boolean => Boolean(this.crystals[crystal]?.leftOut);
    const { sweeps } = job.dataset;
    return sweeps.some(isLeftOut) ? { ...job, exclusions: withoutSweeps(job.exclusions, sweeps, isLeftOut) } : job;
  }

  private warn({ context }: Job, undecided: readonly number[]): void {
    const { crystals, kept } = this;
    const names = (some: readonly number[]): string => some.map((i) => crystals[i].name).join(', ');
    const unsure = undecided.filter((i) => kept.includes(i));
    const unlike = kept.filter((i) => crystals[i].cc < LEAST_CC_OF_ONE_FORM);
    if (unsure.length > 0)
      context.warn(`There are several ways to index ${names(unsure)}, and the intensities do not tell which is right.`);
    if (unlike.length > 0)
      context.warn(
        `The intensities of ${names(unlike)} hardly correlate with the others' (CC ${Math.min(...unlike.map((i) => crystals[i].cc)).toFixed(2)}): is it the same crystal form?`,
      );
  }
}
