// Whether each chain of a model lies in its place. The others can carry a misplaced one through the tests of the whole.
import { IDENTITY } from '../../numeric/vec3.js';
import type { Runtime } from '../../runtime/runtime.js';
import { isHydrogen, isWater, type Model } from '../model.js';
import { finestFor, outlineOf, transformBody, type Body } from '../placement/body.js';
import { refineJointly, spareStrength, type Placed } from '../placement/joint.js';
import { Target, normalise, resolutionOfCount, type Normalised } from '../placement/target.js';
import { bestPlaces, gainToBeat } from '../placement/wrong-places.js';
import type { ReflectionData } from '../reflections.js';

/** Only chains with this share of the atoms are judged, as a smaller one may rightly show no signal. */
const LEAST_SHARE = 0.1;
/** The reflections that are used, and the resolution in ångströms that they must reach. */
const REFLECTIONS = 4000;
const COARSEST = 5;
/** A chain in a random place adds less log-likelihood than this, after refinement. */
const LEAST_GAIN = 15;

function largeChains({ atoms, residues }: Model): Map<string, Set<number>> {
  const chains = new Map<string, Set<number>>();
  let total = 0;
  for (let i = 0; i < atoms.count; i++) {
    const residue = residues[atoms.residue[i]];
    if (isWater(residue) || isHydrogen(atoms.element[i]) || !(atoms.occupancy[i] > 0)) continue;
    chains.set(residue.chain, (chains.get(residue.chain) ?? new Set<number>()).add(i));
    total++;
  }
  return new Map([...chains].filter(([, members]) => members.size >= LEAST_SHARE * total));
}

export const hasSeveralChains = (model: Model): boolean => largeChains(model).size > 1;

/** Whether a chain adds next to nothing beside the others, or far less than it would elsewhere. */
async function isMisplaced(
  runtime: Runtime,
  normalised: Normalised,
  { body, pose }: Placed,
  others: Placed[],
): Promise<boolean> {
  using target = await Target.open(runtime, normalised, body, others);
  const [without, own] = await target.refine([{ ...pose, strength: 0 }, pose], { steps: 0 });
  const gain = own.llg - without.llg;
  if (gain < LEAST_GAIN) return true;
  const elsewhere = await bestPlaces(target, pose, spareStrength(others));
  return elsewhere.some(({ llg }) => llg - without.llg > gainToBeat(gain));
}

/** The names of the large chains that do not belong where they lie. `strength` is that of the whole model's pose. */
export async function misplacedChains(
  runtime: Runtime,
  model: Model,
  data: ReflectionData,
  strength: number,
): Promise<string[]> {
  const chains = largeChains(model);
  if (chains.size < 2) return [];
  const outlines = [...chains.values()].map((members) =>
    outlineOf(model.atoms, model.name, (atom) => members.has(atom)),
  );
  const dMin = Math.max(
    Math.min(resolutionOfCount(data, REFLECTIONS), COARSEST),
    ...outlines.map(finestFor),
    data.dMin,
  );
  const normalised = normalise(data, dMin);
  using bodies = runtime.own<Body[]>([]);
  for (const outline of outlines) bodies.push(await transformBody(runtime, model.atoms, outline, dMin, data.radiation));
  const starts = bodies.map((body) => ({
    body,
    pose: { rotation: IDENTITY, centre: body.centre, strength: strength / Math.sqrt(bodies.length), rms: 1 },
  }));
  const settled = await refineJointly(runtime, normalised, starts, 2);
  const verdicts = await Promise.all(
    settled.map((chain) =>
      isMisplaced(
        runtime,
        normalised,
        chain,
        settled.filter((other) => other !== chain),
      ),
    ),
  );
  return [...chains.keys()].filter((_, n) => verdicts[n]);
}
