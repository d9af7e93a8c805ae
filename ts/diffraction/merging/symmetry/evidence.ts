// The symmetry decision in words and figures, with what it leaves open.
import { axisOf } from '../../../crystal/conventional.js';
import { contains, isSubgroup, orderOf, sameGroup, type RotationGroup } from '../../../crystal/point-group.js';
import { findSpaceGroup } from '../../../crystal/space-group.js';
import { IDENTITY, apply, inverse, multiply, transpose, type Mat3 } from '../../../numeric/vec3.js';
import type { Dataset } from '../dataset.js';
import type { SymmetryResult } from '../result-schemas.js';
import { describeChange } from '../setting.js';
import { isWithoutScrews } from './lattice.js';
import { LEAST_SUPPORT, supportFor } from './laue.js';
import { pseudoTranslationOf } from './pseudo-translation.js';
import type { SymmetryDecision } from './symmetry.js';

const LISTED_GROUPS = 6;
/** A Laue group that is less probable than this is undecided. */
const DECIDED = 0.9;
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

/** As in "[1 -1 0]", in the output's cell: the smallest whole numbers, the first of them positive. */
function axisText(rotation: Mat3, { lattice, setting }: SymmetryDecision): string {
  const toOutput = transpose(multiply(lattice.toPrimitive, inverse(setting.change)));
  const twelfths = apply(toOutput, axisOf(rotation)).map((value) => Math.round(12 * value));
  const divisor = [24, 12, 8, 6, 4, 3, 2, 1].find((n) => twelfths.every((value) => value % n === 0))!;
  const sign = Math.sign(twelfths.find((value) => value !== 0)!);
  return `[${twelfths.map((value) => value / (sign * divisor)).join(' ')}]`;
}

async function groupText(rotations: RotationGroup, decision: SymmetryDecision): Promise<string> {
  const { group } = (await decision.lattice.laueClass(rotations)).setting;
  const principal = rotations.toSorted((a, b) => orderOf(b) - orderOf(a))[0];
  const trigonal = { 149: '-31m', 150: '-3m1' }[group.number];
  const unique = rotations.length > 1 && group.number < 195 && group.laueClass !== 'mmm';
  return `${group.centring} ${trigonal ?? group.laueClass}${unique ? ` along ${axisText(principal, decision)}` : ''}`;
}

function undecidedAxes({ axes, source }: SymmetryDecision): string[] {
  if (source === 'metric')
    return ['The Laue group and the screw axes are undecided: the lattice comes from the cell alone.'];
  return axes
    .filter(({ periods }) => periods.length > 1)
    .map(({ axis, reflections }) => {
      const cause =
        reflections.length > 0 ? 'its reflections are too few or too weak' : 'none of its reflections was measured';
      return `The screw axis along ${axis} is undecided: ${cause}.`;
    });
}

/** The choices that no intensities could settle. */
function inherentAmbiguities({ possible, source, setting }: SymmetryDecision): string[] {
  if (source === 'metric' || !setting.group.sohncke) return [];
  const among = (pairs: string[][]): string[] =>
    pairs.filter(([first]) => possible.includes(first)).map((pair) => pair.join(' and '));
  const mirrors = among(MIRROR_PAIRS);
  const sentences = among(SAME_ABSENCES).map(
    (pair) => `${pair} have the same absences, so the choice between them is undecided.`,
  );
  if (mirrors.length > 0)
    sentences.unshift(`The enantiomorph is undecided: intensities cannot tell apart ${mirrors.join(', or ')}.`);
  return sentences;
}

/** What glide planes leave open: an inversion that only the intensities' distribution shows, and groups that fit alike. */
async function achiralCaveats({ setting: { group }, possible, smallMolecule }: SymmetryDecision): Promise<string[]> {
  if (!smallMolecule || group.sohncke || !possible.includes(group.name)) return [];
  const others: string[] = [];
  for (const name of possible) if ((await findSpaceGroup(name)).number !== group.number) others.push(name);
  const sentences =
    others.length > 0 ? [`The data also fit ${others.join(', ')}; ${group.name} is the likeliest.`] : [];
  if (smallMolecule.zones.length === 0)
    sentences.push(
      `The inversion rests on the intensities' distribution alone (⟨|E² − 1|⟩ ${smallMolecule.meanDeviation.toFixed(2)}: 0.97 with one, 0.74 without). For a compound of one hand, give --space-group.`,
    );
  return sentences;
}

/** What there is to say of the chosen Laue group beside the most probable ones. */
function judgeLaueGroup(
  { lattice, setting, source, candidates }: SymmetryDecision,
  [best, second]: SymmetryResult['laueGroups'],
): { undecided?: string; warning?: string } {
  if (!best) return {};
  const { name } = setting.group;
  if (supportFor(lattice.rotationsOf(setting), candidates) < LEAST_SUPPORT)
    return { warning: `The intensities do not have the symmetry of ${name}: their Laue group is ${best.name}.` };
  if (!best.chosen && best.probability > DECIDED)
    return {
      warning: `The intensities have more symmetry (${best.name}) than ${name}. Unless the crystal is twinned, a higher group is right.`,
    };
  if (!(best.probability < DECIDED)) return {};
  const undecided = `The Laue group is undecided between ${best.name} (probability ${best.probability.toFixed(2)}) and ${second.name} (${second.probability.toFixed(2)}).`;
  if (source !== 'intensities') return { undecided };
  return { undecided, warning: `${undecided} More rotation would settle it; --space-group imposes a choice.` };
}

/** For a group that the intensities did not choose. */
function absencesAgainstGroup({ setting: { group }, possible }: SymmetryDecision): string | undefined {
  const isTestable = group.sohncke && group.standard && !isWithoutScrews(group);
  if (!isTestable || possible.includes(group.name)) return undefined;
  return `Reflections that ${group.name} forbids were observed, or some that it allows are absent. The absences fit ${possible.join(', ')}.`;
}

/** For a group that the intensities chose. Raising a file's placeholder group is no contradiction. */
function intensitiesAgainstFile(
  { lattice, setting }: SymmetryDecision,
  { group: stated, keepAxes }: Dataset,
): string | undefined {
  const { name } = setting.group;
  const isLowered = !isSubgroup(lattice.rotationsOf({ group: stated, change: IDENTITY }), lattice.rotationsOf(setting));
  if (!keepAxes || stated.name === name || (isWithoutScrews(stated) && !isLowered)) return undefined;
  return `The input says ${stated.name}, but its intensities say ${name}, which the output has. Give --space-group to overrule them.`;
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
  const laue = judgeLaueGroup(decision, laueGroups);
  const openAxes = undecidedAxes(decision);
  const warnings: (string | undefined)[] = [];
  if (source === 'intensities' && openAxes.length > 0)
    warnings.push(`${openAxes.join(' ')} The files say ${setting.group.name}; possible are ${possible.join(', ')}.`);
  if (candidates.length > 0)
    warnings.push(
      laue.warning,
      source === 'intensities' ? intensitiesAgainstFile(decision, dataset) : absencesAgainstGroup(decision),
    );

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
    smallMolecule: decision.smallMolecule,
    pseudoTranslations: decision.weakClasses.map((weak) => pseudoTranslationOf(weak, setting)),
    undecided: [
      laue.undecided,
      ...openAxes,
      ...inherentAmbiguities(decision),
      ...(await achiralCaveats(decision)),
    ].filter((text) => text !== undefined),
    indexings: decision.indexings.map(({ setting, cc, pairs }) => ({
      reindex: describeChange(setting.change),
      cc,
      pairs,
    })),
  };
  return { result, warnings: warnings.filter((text) => text !== undefined) };
}
