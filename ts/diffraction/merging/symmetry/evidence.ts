// The symmetry decision in words and figures, with what it leaves open.
import { sum as sumOf } from '../../../numeric/linalg.js';
import { IDENTITY, apply, inverse, multiply, transpose, type Mat3 } from '../../../numeric/vec3.js';
import { axisOf } from '../../../crystal/conventional.js';
import { contains, isSubgroup, orderOf, sameGroup, type RotationGroup } from '../../../crystal/point-group.js';
import type { Dataset } from '../dataset.js';
import type { SymmetryResult } from '../result-schemas.js';
import { describeChange } from '../setting.js';
import { isWithoutScrews } from './lattice.js';
import { pseudoTranslationOf } from './pseudo-translation.js';
import type { SymmetryDecision } from './symmetry.js';

const LISTED_GROUPS = 6;
/** Pairs that no intensities tell apart without phases. */
const MIRROR_PAIRS = [
  ['P 41', 'P 43'],
  ['P 41 2 2', 'P 43 2 2'],
  ['P 41 21 2', 'P 43 21 2'],
  ['P 31', 'P 32'],
  ['P 31 1 2', 'P 32 1 2'],
  ['P 31 2 1', 'P 32 2 1'],
  ['P 61', 'P 65'],
  ['P 62', 'P 64'],
  ['P 61 2 2', 'P 65 2 2'],
  ['P 62 2 2', 'P 64 2 2'],
  ['P 41 3 2', 'P 43 3 2'],
];
const SAME_ABSENCES = [
  ['I 2 2 2', 'I 21 21 21'],
  ['I 2 3', 'I 21 3'],
];

function axisText(rotation: Mat3, { lattice, setting }: SymmetryDecision): string {
  const axis = apply(transpose(multiply(lattice.toPrimitive, inverse(setting.change))), axisOf(rotation)).map((value) =>
    Math.round(12 * value),
  );
  const divisor =
    [24, 12, 8, 6, 4, 3, 2, 1].find((n) => axis.every((value) => value % n === 0))! *
    Math.sign(axis.find((value) => value !== 0)!);
  return `[${axis.map((value) => value / divisor + 0).join(' ')}]`;
}

async function groupText(rotations: RotationGroup, decision: SymmetryDecision): Promise<string> {
  const { group } = (await decision.lattice.laueClass(rotations)).setting;
  const principal = rotations.toSorted((a, b) => orderOf(b) - orderOf(a))[0];
  const trigonal = { 149: '-31m', 150: '-3m1' }[group.number];
  const unique = rotations.length > 1 && group.number < 195 && group.laueClass !== 'mmm';
  return `${group.centring} ${trigonal ?? group.laueClass}${unique ? ` along ${axisText(principal, decision)}` : ''}`;
}

function openQuestions({ axes, possible, source, setting }: SymmetryDecision): {
  doubts: string[];
  inherent: string[];
} {
  if (source === 'metric')
    return {
      doubts: ['The Laue group and the screw axes are undecided: the lattice comes from the cell alone.'],
      inherent: [],
    };
  const among = (pairs: string[][]): string[] =>
    pairs.filter((pair) => possible.includes(pair[0])).map((pair) => pair.join(' and '));
  const mirrors = among(MIRROR_PAIRS);
  return {
    doubts: axes
      .filter(({ periods }) => periods.length > 1)
      .map(
        ({ axis, reflections }) =>
          `The screw axis along ${axis} is undecided: ${reflections.length ? 'its reflections are too few or too weak' : 'none of its reflections was measured'}.`,
      ),
    inherent: !setting.group.sohncke
      ? []
      : [
          ...(mirrors.length
            ? [`The enantiomorph is undecided: intensities cannot tell apart ${mirrors.join(', or ')}.`]
            : []),
          ...among(SAME_ABSENCES).map(
            (pair) => `${pair} have the same absences, so the choice between them is undecided.`,
          ),
        ],
  };
}

/** `warnings` are what the user should check. */
export async function describeSymmetry(
  decision: SymmetryDecision,
  dataset: Dataset,
): Promise<{ result: SymmetryResult; warnings: string[] }> {
  const { lattice, setting, source, candidates, possible } = decision;
  const rotations = lattice.rotationsOf(setting);
  const laueGroups = [];
  for (const candidate of candidates.slice(0, LISTED_GROUPS))
    laueGroups.push({
      name: await groupText(candidate.rotations, decision),
      probability: candidate.probability,
      chosen: sameGroup(candidate.rotations, rotations),
    });
  const { doubts, inherent } = openQuestions(decision);
  const { name } = setting.group;
  const warnings =
    source === 'intensities' && doubts.length
      ? [`${doubts.join(' ')} The files say ${name}; possible are ${possible.join(', ')}.`]
      : [];

  if (candidates.length > 0) {
    const [best, second] = laueGroups;
    const support = sumOf(
      candidates.map((candidate) => (isSubgroup(rotations, candidate.rotations) ? candidate.probability : 0)),
    );
    if (support < 0.05)
      warnings.push(`The intensities do not have the symmetry of ${name}: their Laue group is ${best.name}.`);
    else if (!best.chosen && best.probability > 0.9)
      warnings.push(
        `The intensities have more symmetry (${best.name}) than ${name}. Unless the crystal is twinned, a higher group is right.`,
      );
    else if (best.probability < 0.9) {
      doubts.unshift(
        `The Laue group is undecided between ${best.name} (probability ${best.probability.toFixed(2)}) and ${second.name} (${second.probability.toFixed(2)}).`,
      );
      if (source === 'intensities')
        warnings.push(`${doubts[0]} More rotation would settle it; --space-group imposes a choice.`);
    }
    const stated = dataset.group;
    if (
      source !== 'intensities' &&
      setting.group.sohncke &&
      !isWithoutScrews(setting.group) &&
      !possible.includes(name) &&
      setting.group.standard
    )
      warnings.push(
        `Reflections that ${name} forbids were observed, or some that it allows are absent. The absences fit ${possible.join(', ')}.`,
      );
    const downgraded = !isSubgroup(lattice.rotationsOf({ group: stated, change: IDENTITY }), rotations);
    if (
      dataset.keepAxes &&
      source === 'intensities' &&
      stated.name !== name &&
      (downgraded || !isWithoutScrews(stated))
    )
      warnings.push(
        `The input says ${stated.name}, but its intensities say ${name}, which the output has. Give --space-group to overrule them.`,
      );
  }

  const operators = decision.operators.map(({ rotation, pairs, cc }) => ({
    name:
      orderOf(rotation) === 1
        ? 'identity and Friedel'
        : `${orderOf(rotation)}-fold along ${axisText(rotation, decision)}`,
    pairs: Math.round(pairs),
    cc,
    inGroup: contains(rotations, rotation),
  }));
  const result = {
    laueGroup: setting.group.laueClass,
    source,
    reindex: describeChange(setting.change),
    metricLattice: lattice.symbol,
    operators,
    laueGroups,
    axes: decision.axes,
    possible,
    pseudoTranslations: decision.weakClasses.map((weak) => pseudoTranslationOf(weak, setting)),
    undecided: [...doubts, ...inherent],
    indexings: decision.indexings.map(({ setting, cc, pairs }) => ({
      reindex: describeChange(setting.change),
      cc,
      pairs,
    })),
  };
  return { result, warnings };
}
