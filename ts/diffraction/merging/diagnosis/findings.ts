// The diagnosis in words: what is wrong, and what was done about it. Sound data give no finding.
import { square } from '../../../numeric/linalg.js';
import { exp } from '../../../numeric/math.js';
import { fixed } from '../../../report/numbers.js';
import type { MergingResult } from '../result-schemas.js';
import type { Ice } from './ice.js';
import { hasEvenIntensities } from './moments.js';
import type { AnomalousSignal, Damage, Diagnostic, TwinLaw } from './result-schemas.js';

/** All of the result but the findings themselves. */
type Figures = Omit<MergingResult, 'diagnostics'>;
type Words = Pick<Diagnostic, 'finding' | 'action'> | undefined;

/** Anisotropy counts if its χ² is beyond chance, and the best direction is this many times stronger than the worst at the limit. */
const ANISOTROPIC = { chiSquared: 30, ratio: 3 };
/** In volume. A short, weak sweep of a steady crystal can show a third of this. */
const GROWN = 0.004;

const percent = (share: number): string => `${(100 * share).toFixed(share < 0.1 ? 1 : 0)}%`;
const spacings = (rings: readonly number[]): string => `${rings.map((d) => d.toFixed(2)).join(', ')} Å`;

/** What merging did about ice. */
export interface IceTreatment extends Ice {
  /** Whether the harmful rings' bands were left out. */
  isExcluded: boolean;
  /** Whether integration left out the reflections under spots of ice. */
  areSpotsAvoided: boolean;
}

function ice({ rings, harmful, bands, isExcluded, areSpotsAvoided }: IceTreatment): Words {
  if (rings.length === 0) return undefined;
  const ranges = bands.map((band) => band.map((limit) => fixed(1 / Math.sqrt(limit), 3)).join('–')).join(', ');
  const sentences = [
    areSpotsAvoided && 'Reflections under spots of ice were left out.',
    harmful.length === 0 && 'The intensities on the rings show no distortion, and were kept.',
    harmful.length > 0 &&
      (isExcluded
        ? `The rings distort the intensities, so all reflections at ${ranges} Å were left out; --keep-ice keeps them.`
        : `The rings distort the intensities at ${ranges} Å, which were kept as asked.`),
  ];
  return { finding: `Ice rings at ${spacings(rings)}.`, action: sentences.filter(Boolean).join(' ') };
}

function anisotropy({ measures: { anisotropy: found }, overall, resolution }: Figures): Words {
  if (!found || found.chiSquared < ANISOTROPIC.chiSquared) return undefined;
  if (exp(found.deltaB / (2 * square(overall.dMin))) < ANISOTROPIC.ratio) return undefined;
  const limits = found.axes.map(({ direction, dMin, atEdge }) =>
    Number.isNaN(dMin)
      ? `an unknown limit along ${direction}`
      : `${dMin.toFixed(2)} Å${atEdge ? ' (their edge)' : ''} along ${direction}`,
  );
  const worst = found.axes.reduce((most, axis) => (axis.b > most.b ? axis : most));
  const best = Math.min(...found.axes.map(({ dMin }) => dMin || Infinity));
  const isCutShort = resolution.by !== 'option' && best < 0.98 * overall.dMin;
  return {
    finding: `Anisotropy: B is ${found.deltaB.toFixed(1)} Å² higher along ${worst.direction} than in the best direction. The data reach ${limits.join(', ')}.`,
    action:
      `All directions are kept to ${overall.dMin.toFixed(2)} Å and left uncorrected, for refinement to scale.` +
      (isCutShort ? ` --d-min ${best.toFixed(2)} keeps all of the best one.` : ''),
  };
}

function translationalNcs({ measures: { pattersonPeak }, symmetry }: Figures): Words {
  const [weak] = symmetry.pseudoTranslations.filter(({ exact }) => !exact);
  if (!weak && (!pattersonPeak || symmetry.pseudoTranslations.length > 0)) return undefined;
  const place = (vector: readonly number[]): string =>
    `(${vector.map((part) => fixed((Math.round(1000 * part + 1000) % 1000) / 1000, 3)).join(', ')})`;
  return {
    finding: pattersonPeak
      ? `Translational NCS: the Patterson map has a peak of ${percent(pattersonPeak.height)} of the origin's at ${place(pattersonPeak.vector)}.`
      : `Translational NCS: the contents of the cell nearly repeat after ${place(weak.vector)}.`,
    action:
      'The weak reflections that it causes were kept. It can imitate a screw axis and hide twinning, and a search for the molecules must allow for it, as "isobit mr" does.',
  };
}

const lawsOf = ({ measures }: Figures, wanted: TwinLaw['verdict']): TwinLaw[] =>
  measures.twinLaws.filter(({ verdict }) => verdict === wanted);

function twinning(figures: Figures): Words {
  const [laws, merged] = [lawsOf(figures, 'twin'), lawsOf(figures, 'merged')];
  const test = figures.twinning ? ` ⟨|L|⟩ is ${figures.twinning.meanL.toFixed(3)}, against 0.5 untwinned.` : '';
  if (laws.length > 0)
    return {
      finding: `Twinning by ${laws.map(({ law, fraction }) => `the law ${law} with a fraction of ${fraction.toFixed(2)}`).join(', and ')}.${test}`,
      action: `The data are merged in ${figures.spaceGroup}, not detwinned, and twin mates share their free flag. Refine with the twin law, as "isobit refine" does.`,
    };
  if (merged.length > 0)
    return {
      finding: `Twinning with a fraction near 0.5.${test} A rotation of ${figures.spaceGroup} may then be the twin law: ${merged.map(({ law }) => law).join(' or ')}.`,
      action: `Intensities cannot tell such a law from a symmetry, so the data are merged in ${figures.spaceGroup}. If the structure does not refine, merge in a subgroup with --space-group.`,
    };
  const { moments } = figures.measures;
  if (!figures.twinning?.suspected || !moments || !hasEvenIntensities(moments)) return undefined;
  return {
    finding: `The intensities are as even as a twin's, but no twin law of this lattice explains it.${test}`,
    action: 'Nothing was changed. Look for overlapping spots, or for a second lattice.',
  };
}

function pseudoSymmetry(figures: Figures): Words {
  const laws = lawsOf(figures, 'pseudo-symmetry');
  if (laws.length === 0) return undefined;
  return {
    finding: `Pseudo-symmetry: ${laws.map(({ law, cc }) => `${law} relates intensities with a correlation of ${cc.toFixed(2)}`).join(', and ')}, yet their distribution is that of a single crystal.`,
    action: `The data are merged without that rotation, in ${figures.spaceGroup}. Expect copies of the molecule that it nearly relates.`,
  };
}

/** What to leave out, to end at the suggested frame. */
function adviceOn({ perSweep, lastFrame, onsetFrame, curve }: Damage): string {
  const end = curve.at(-1)!.frame;
  const suggestion = `The suggested last frame is ${lastFrame}${perSweep ? ' of each sweep' : ''}`;
  if (lastFrame >= end) return `${suggestion}: every frame is needed for completeness.`;
  const reason = lastFrame > onsetFrame ? ', which keeps 90% of the reflections' : '';
  return `${suggestion}${reason}: --exclude-frames ${perSweep ? 'leaves' : `${lastFrame + 1}-${end} leaves`} out the rest.`;
}

function radiationDamage({ measures: { damage }, overall, rows }: Figures): Words {
  if (!damage?.fades && !damage?.changes) return undefined;
  const rcp = damage.curve.map((point) => point.rcp).filter(Number.isFinite);
  const signs = [
    damage.fades &&
      `B rises by ${damage.deltaB.toFixed(1)} Å², which leaves ${percent(damage.leftAtLimit)} of the intensity at ${overall.dMin.toFixed(2)} Å`,
    damage.changes && 'equivalents drift apart as the structure changes',
    rcp.length > 0 && `Rcp goes from ${fixed(rcp[rcp.length >> 2], 3)} to ${fixed(rcp.at(-1)!, 3)}`,
  ];
  const faded = rows.faded > 0 ? `, and ${rows.faded} observations that had faded into noise were left out` : '';
  const done = damage.fades
    ? `The fall-off was corrected${faded}. All frames were kept.`
    : 'Scaling cannot undo that, and all frames were kept.';
  return {
    finding: `Radiation damage from frame ${damage.onsetFrame} on: ${signs.filter(Boolean).join('; ')}.`,
    action: `${done} ${adviceOn(damage)}`,
  };
}

function cellGrowth({ measures }: Figures): Words {
  if (!(measures.cellGrowth > GROWN)) return undefined;
  return {
    finding: `The cell grows by ${percent(measures.cellGrowth)} in volume along the frames, as under radiation damage or warming.`,
    action: 'The spots were predicted with the growing cell, and the files give its mean.',
  };
}

function overloads({ measures }: Figures): Words {
  if (!(measures.overloads > 0)) return undefined;
  return {
    finding: `Overloads: ${measures.overloads} ${measures.overloads > 1 ? 'reflections have' : 'reflection has'} a saturated pixel.`,
    action:
      'They were left out. They are the strongest, which matter most to a search and to maps: a weaker sweep would recover them.',
  };
}

/** For any data, with a signal or without. */
export function anomalousText({ signal, cc, dMin, from }: AnomalousSignal): string {
  const measure = `CCanom ${fixed(cc, 2)}${from === 'ccAnom' ? '' : ' by the size of the differences'}`;
  if (signal === 'unknown') return 'unknown, as too few Friedel mates were measured repeatedly';
  if (signal === 'none') return 'none to phase from';
  return `to ${fixed(dMin, 2)} Å (${measure}), ${signal === 'strong' ? 'enough to try phasing' : 'but probably too weak, or at too low a resolution, to phase from'}`;
}

function anomalousSignal({ measures: { anomalous }, wavelengths }: Figures): Words {
  if (anomalous?.signal !== 'strong' && anomalous?.signal !== 'weak') return undefined;
  const best = wavelengths.find((own) => own.anomalous?.cc === anomalous.cc);
  return {
    finding: `There is an anomalous signal ${anomalousText(anomalous)}.${best ? ` It is strongest at ${best.wavelength.toFixed(5)} Å.` : ''}`,
    action: 'The merged file has I(+) and I(−) apart.',
  };
}

export function diagnosticsOf(figures: Figures, treatment: IceTreatment): Diagnostic[] {
  const all: Record<Diagnostic['kind'], Words> = {
    ice: ice(treatment),
    anisotropy: anisotropy(figures),
    translationalNcs: translationalNcs(figures),
    twinning: twinning(figures),
    pseudoSymmetry: pseudoSymmetry(figures),
    radiationDamage: radiationDamage(figures),
    cellGrowth: cellGrowth(figures),
    overloads: overloads(figures),
    anomalousSignal: anomalousSignal(figures),
  };
  return Object.entries(all).flatMap(([kind, words]) => (words ? { kind: kind as Diagnostic['kind'], ...words } : []));
}

const RESERVATIONS: Partial<Record<Diagnostic['kind'], string>> = {
  ice: 'there is ice',
  anisotropy: 'the data are anisotropic',
  translationalNcs: 'the crystal has a pseudo-translation',
  twinning: 'the crystal looks twinned',
  radiationDamage: 'the crystal suffered radiation damage',
};

/** The findings that belong in the verdict too. */
export const reservationsOf = ({ diagnostics }: Pick<MergingResult, 'diagnostics'>): string[] =>
  diagnostics.flatMap(({ kind }) => RESERVATIONS[kind] ?? []);
