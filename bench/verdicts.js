// A campaign for false verdicts: the public models and their data, spoilt in the ways that real ones are.
// Usage: node bench/verdicts.js [validate] [mr] [refine]. $SEED changes the moves. It fails on any false verdict.
import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { findSpaceGroup } from '../dist/crystal/space-group.js';
import { readModel, readReflections, refine } from '../dist/index.js';
import { Random } from '../dist/numeric/random.js';
import { IDENTITY, add, apply, subtract } from '../dist/numeric/vec3.js';
import { toCartesian } from '../dist/structure/grid.js';
import { twinLaws } from '../dist/structure/indexings.js';
import { transformModel } from '../dist/structure/model.js';
import { outlineOf } from '../dist/structure/placement/body.js';
import { randomRotation } from '../dist/structure/placement/orientations.js';
import { absencesOf, screwVariants } from '../dist/structure/placement/wrong-places.js';
import { inSetting } from '../dist/structure/reflections.js';
import { searchModels } from '../dist/structure/replacement/search.js';
import { placeModel } from '../dist/structure/validation/place-model.js';
import { placementError } from '../test/support/placements.js';
import { scratch } from './support/measure.js';
import { check, runOptions, wanted } from './support/rows.js';
import { casePath, contextOn, inflated, openBackend, present, python, referenceOf } from './support/structure.js';

/** Each case's model and data, and whether the data's free set is the one that the model was refined against. */
const DEPOSITED = [
  ['1g8a', 'model.pdb.gz', 'data.mtz.gz', true],
  ['3io0', 'model.pdb.gz', 'data.mtz.gz', true],
  ['4iid', 'model.pdb.gz', 'data.mtz.gz', true],
  ['5orl', 'model.pdb.gz', 'data.mtz.gz', true],
  ['hewl', 'model.pdb.gz', 'data.mtz.gz', true],
  ['mr_mdm2', 'model.cif.gz', 'data-sf.cif.gz', true],
  ['neutron_1v9g', 'model.cif.gz', 'data-sf.cif.gz', true],
  ['tls_3t5o', 'model.pdb.gz', 'data.mtz.gz', true],
  ['twin_1l2h', 'model.cif.gz', 'data.mtz.gz', true],
  ['aniso_6mw0', 'model.cif.gz', 'data-sf.cif.gz', false],
  ['mr_rnase', 'model.pdb.gz', 'data.mtz.gz', false],
  ['soak_baz2b', 'model.pdb.gz', 'data.mtz.gz', false],
  ['soak_thaumatin', 'model.pdb.gz', 'data.mtz.gz', false],
].map(([name, model, data, hasOwnFreeSet]) => ({
  name,
  model: casePath(name, model),
  data: casePath(name, data),
  hasOwnFreeSet,
}));
/** Each case, and which of its search models are used together. */
const SEARCHES = [
  ['mr_1g8a', 0],
  ['mr_5orl', 0],
  ['mr_mdm2', 0],
  ['mr_rnase', 0],
  ['mr_rnase', 1],
  ['mr_beta_blip', 0, 1],
];
/** A fit is right if its R-work is within this of the unspoilt pair's, and a solution if it is within these ångströms. */
const SAME_R = 0.02;
const SAME_PLACE = 1.5;
/** Refinement may raise a deposited model's R-free by this much. */
const LARGEST_RISE = 0.004;

if (!present(casePath('monomers'))) process.exit(0);
const random = new Random(Number(process.env.SEED ?? 1));
const runtime = await openBackend();
const context = contextOn(runtime);
const modelAt = (path) => readModel(inflated(path), path);
const dataAt = (path) => readReflections(inflated(path), path);

const tally = new Map();
/** `outcome` is `right`, `refused` (a sound case that was turned down) or `false`. */
function record(kind, label, outcome, detail) {
  const counts = tally.get(kind) ?? { right: 0, refused: 0, false: 0 };
  tally.set(kind, { ...counts, [outcome]: counts[outcome] + 1 });
  console.error(`${outcome === 'right' ? '  ' : '!!'} ${kind}: ${label}: ${outcome}; ${detail}`);
}

/** The group without screw axes, as data-reduction programs leave it, and those with other screws or the other hand. */
async function wrongGroups(own) {
  const others = (await screwVariants(own)).slice(1);
  const absences = (group) => absencesOf(group).reduce((count, absent) => count + absent, 0);
  const ranked = others.toSorted((a, b) => absences(a) - absences(b));
  const hand = others.find((group) => own.enantiomorphic && absencesOf(group).join() === absencesOf(own).join());
  return { placeholder: ranked[0], screws: ranked.filter((group) => group !== hand), hand };
}

function withChainMoved(model, chain, moved) {
  const isMoved = (at) => model.residues[model.atoms.residue[Math.floor(at / 3)]].chain === chain;
  return {
    ...model,
    atoms: { ...model.atoms, xyz: model.atoms.xyz.map((x, at) => (isMoved(at) ? moved.atoms.xyz[at] : x)) },
  };
}

/** Each is a kind, a model, data, options, and whether the pair is sound. */
async function spoilings(model, data, strangers) {
  const { centre } = outlineOf(model.atoms, '');
  const shifted = (fractions) =>
    transformModel(model, { rotation: IDENTITY, translation: apply(toCartesian(data.cell), fractions) });
  const turned = (molecule, from) => {
    const rotation = randomRotation(random);
    return transformModel(molecule, { rotation, translation: subtract(centre, apply(rotation, from)) });
  };
  const along = (axis) => [0, 1, 2].map((i) => (i === axis ? random.uniform(0.1, 0.4) : 0));
  const { placeholder, screws, hand } = await wrongGroups(data.spaceGroup);
  const labelled = (group) => [{ ...model, spaceGroup: group.mtzName }, inSetting(data, group), { indexing: 'given' }];
  const permuted = data.spaceGroup.pointGroup === '222' && data.spaceGroup.centring === 'P';
  const mirror = transformModel(model, { rotation: IDENTITY.map((x) => -x), translation: [0, 0, 0] });
  const second = model.residues.find((residue) => residue.chain === 'B' && !residue.hetero)?.chain;
  const isProtein = model.atoms.name.filter((name) => name === 'CB').length > 20;
  return [
    ...[0, 1].map(() => ['moved', shifted([0, 1, 2].map(along).reduce(add)), data]),
    ...[0, 1, 2].map((axis) => ['moved along one axis', shifted(along(axis)), data]),
    ...(second
      ? [['one chain moved', withChainMoved(model, second, shifted([0, 1, 2].map(along).reduce(add))), data]]
      : []),
    ...(second ? [['one chain turned', withChainMoved(model, second, turned(model, centre)), data]] : []),
    ['turned', turned(model, centre), data],
    ...strangers.map((other) => ['an unrelated model', turned(other, outlineOf(other.atoms, '').centre), data]),
    ...twinLaws(data).map((law) => ['reindexed', model, inSetting(data, data.spaceGroup, law), {}, true]),
    ...(permuted
      ? [['reindexed', model, inSetting(data, await findSpaceGroup('P 2 2 2'), [0, 0, 1, 1, 0, 0, 0, 1, 0]), {}, true]]
      : []),
    ...(placeholder
      ? [model, { ...model, cell: undefined }].map((each) => [
          'a placeholder group',
          each,
          inSetting(data, placeholder),
          {},
          true,
        ])
      : []),
    ...(hand
      ? [
          ['data labelled with the other hand', model, inSetting(data, hand), {}, true],
          ['held to the other hand', ...labelled(hand)],
        ]
      : []),
    ...screws.map((group) => ['held to other screw axes', ...labelled(group)]),
    ...(isProtein ? [['a mirror image', { ...mirror, spaceGroup: (hand ?? data.spaceGroup).mtzName }, data]] : []),
  ];
}

async function validations() {
  const models = DEPOSITED.map(({ model }) => modelAt(model));
  for (const [n, { name, data: path }] of DEPOSITED.entries()) {
    const truth = await placeModel(context, models[n], await dataAt(path), {});
    record(
      'validate, as deposited',
      name,
      truth.judgement.fits ? 'right' : 'refused',
      `R ${truth.scaled.rWork.toFixed(3)}`,
    );
    const strangers = [1, 5].map((step) => ({ ...models[(n + step) % models.length], cell: undefined }));
    for (const [kind, model, data, options = {}, isSound] of await spoilings(truth.model, truth.data, strangers)) {
      const { judgement, scaled, data: used } = await placeModel(context, model, data, options);
      // A move along a polar axis, or to another origin, spoils nothing. A mirror image has the right R.
      const isTrue = scaled.rWork < truth.scaled.rWork + SAME_R && kind !== 'a mirror image';
      const outcome = judgement.fits ? (isTrue ? 'right' : 'false') : isSound || isTrue ? 'refused' : 'right';
      const z = [judgement.nullTest, judgement.placeTest].map((test) => test?.z.toFixed(1)).join(', ');
      record(
        `validate, ${kind}`,
        name,
        outcome,
        `${judgement.misfit ?? 'fits'} in ${used.spaceGroup.name}, R ${scaled.rWork.toFixed(3)}, z ${z}`,
      );
    }
  }
}

async function searches() {
  for (const [n, [name, ...chosen]] of SEARCHES.entries()) {
    const reference = referenceOf(name);
    const data = await dataAt(casePath(name, reference.data));
    const models = chosen.map((i) => ({
      model: modelAt(casePath(name, reference.searches[i].file)),
      copies: reference.searches[i].copies,
    }));
    const truth = chosen.flatMap((i, k) =>
      reference.searches[i].placements.map((copy) => ({ ...copy, model: models[k].model })),
    );
    const search = async (kind, given, { isSound, searched = models, ...options }) => {
      const { result, verdict } = await searchModels(context, searched, given, { ...options, mapExtent: 'none' });
      const found = result.placements.map((copy) => ({ ...copy, model: searched[copy.component].model }));
      const isTrue =
        result.solved &&
        result.spaceGroup === data.spaceGroup.name &&
        searched === models &&
        (await placementError(result, truth, found)) < SAME_PLACE;
      record(
        `mr, ${kind}`,
        name,
        result.solved ? (isTrue ? 'right' : 'false') : isSound ? 'refused' : 'right',
        verdict,
      );
    };
    const { placeholder, screws, hand } = await wrongGroups(data.spaceGroup);
    await search('as given', data, { isSound: true });
    await search('a placeholder group', inSetting(data, placeholder), { isSound: true });
    if (hand) await search('data labelled with the other hand', inSetting(data, hand), { isSound: true });
    if (hand) await search('held to the other hand', inSetting(data, hand), { groups: 'given' });
    for (const group of new Set([screws[0], screws.at(-1)]))
      await search('held to other screw axes', inSetting(data, group), { groups: 'given' });
    const [stranger] = SEARCHES[(n + 2) % SEARCHES.length];
    const searched = [{ model: modelAt(casePath(stranger, referenceOf(stranger).searches[0].file)), copies: 1 }];
    await search('an unrelated model', data, { searched });
  }
}

function rFreeByGemmi(model, maps, { radiation, twinning }) {
  const script = fileURLToPath(new URL('support/gemmi_score.py', import.meta.url));
  const flags = [
    '--hydrogens',
    '--radiation',
    radiation,
    ...(twinning ? [`--twin=${twinning.law}:${twinning.fraction}`] : []),
  ];
  const { status, stdout, stderr } = spawnSync(python, [script, model, maps, 'FP,SIGFP,FreeR_flag', ...flags], {
    encoding: 'utf8',
  });
  check(status === 0, `gemmi scores ${model} ($PYTHON must have its module): ${stderr}`);
  return JSON.parse(stdout).rFree;
}

async function refinements() {
  for (const { name, model, data, hasOwnFreeSet } of DEPOSITED) {
    const { result, files, failure } = await refine({
      ...runOptions,
      model,
      data,
      monlib: casePath('monomers'),
      mapExtent: 'none',
    });
    const [refined, maps] = ['refined.pdb', 'maps.mtz'].map((file) => {
      writeFileSync(join(scratch, file), files[file]);
      return join(scratch, file);
    });
    const [before, after] = [model, refined].map((path) => rFreeByGemmi(path, maps, result));
    const isWorse = hasOwnFreeSet && after > before + LARGEST_RISE;
    const seen = result.comparison.startHasSeenFreeSet ? ', which had seen the free set' : '';
    const detail = `R-free by gemmi from ${before.toFixed(4)}${seen} to ${after.toFixed(4)}; the ${result.kept} model is kept`;
    record(
      `refine, with ${hasOwnFreeSet ? 'its own' : 'another'} free set`,
      name,
      failure ? 'refused' : isWorse ? 'false' : 'right',
      detail,
    );
  }
}

if (wanted('validate')) await validations();
if (wanted('mr')) await searches();
if (wanted('refine')) await refinements();
await runtime.close();
console.table(Object.fromEntries(tally));
check(
  [...tally.values()].every((counts) => counts.false === 0),
  'no verdict is false',
);
