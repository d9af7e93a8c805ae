// `--inject`: adds known galaxies to the user's own cube, searches it again, and counts what comes back.
import { AnalysisError } from '../base/errors.js';
import { csvText } from '../io/csv.js';
import type { AnalysisContext } from '../job/analysis.js';
import { median, range, square, sum } from '../numeric/linalg.js';
import { exp, log } from '../numeric/math.js';
import { Random } from '../numeric/random.js';
import { type Block, type Box, boxAround, BoxIndex, perAxis, triple, volume } from './box.js';
import { fluxScale } from './fits/flux-scale.js';
import { drawGalaxy, type GalaxyShape, stampOf, sumForSnr } from './galaxies.js';
import { measureSources } from './measuring/measure-sources.js';
import { sharedOver } from './noise-shape.js';
import { cellOf } from './products/votable.js';
import type { Galaxy, Injection, Source } from './result-schemas.js';
import { searchCube, type Searched, type SearchPlan } from './search.js';
import { boxOfMask, type Mask } from './sources/mask.js';
import { readCleaned, type Scene } from './sources/scene.js';

const USUAL_SNR = [2, 30];
/** In channels; the widest is at most a quarter of the band. */
const WIDTHS = [3, 55];
/** The galaxies of one search fill at most this share of the cube with their boxes, so that they do not change its noise. */
const FILLING = 0.04;
/** The places that are tried for a galaxy before the search goes ahead without more. */
const TRIES = 200;
const BINS = 8;

/** Its place is in the whole cube. */
interface Injected extends Galaxy {
  found?: Source;
}

/** Where a galaxy's mask may reach, or a neighbour's would disturb it. */
const boxOf = ({ x, y, z, extent, width }: GalaxyShape, { input }: Scene): Box =>
  boxAround([x, y, z], perAxis([1.5 * extent, width + 2]), input.cube.size);

/** Undefined where the cube has no data. The S/N is against the noise at the galaxy's own place. */
async function modelOf(scene: Scene, shape: GalaxyShape): Promise<{ galaxy: Injected; block: Block } | undefined> {
  const { input } = scene;
  const centre = boxAround([shape.x, shape.y, shape.z], [0, 0, shape.width / 2], input.cube.size);
  const { values, sigmaAt } = await readCleaned(scene, centre);
  if (2 * values.filter(Boolean).length <= values.length) return undefined;
  const [x, y, front] = centre.origin;
  const sigma = median(range(values.length).flatMap((k) => (values[k] ? sigmaAt(x, y, front + k) : [])));
  const total = sumForSnr(shape, input.beam) * sigma * Math.sqrt(sharedOver(scene.shape.bandCorrelations(shape.width)));
  const { origin, shares } = stampOf(shape, total, input.cube.size);
  const size = triple((i) => shares[i].length);
  const block = new Float32Array(volume(size)).map(
    (_, i) =>
      shares[0][i % size[0]] *
      shares[1][Math.floor(i / size[0]) % size[1]] *
      shares[2][Math.floor(i / size[0] / size[1])],
  );
  const [left, top, first] = input.cube.corner;
  const place = { x: left + shape.x, y: top + shape.y, z: first + shape.z };
  return {
    galaxy: { ...shape, ...place, flux: total * fluxScale(input.whole, place.z).factor },
    block: { origin, size, values: block },
  };
}

/** Up to `count` galaxies, clear of one another and of the cube's own sources. */
async function placeGalaxies(
  scene: Scene,
  random: Random,
  count: number,
  snr: readonly number[],
  own: readonly Mask[],
): Promise<{ galaxy: Injected; block: Block }[]> {
  const { cube, beam } = scene.input;
  const population = { beam, snr, widths: WIDTHS.map((width) => Math.min(width, Math.max(2, cube.size[2] / 4))) };
  const taken = new BoxIndex<true>();
  for (const mask of own) taken.add(boxOfMask(mask), true);
  const placed = [];
  for (
    let tries = 0, filled = 0;
    placed.length < count && tries < TRIES && filled < FILLING * volume(cube.size);
    tries++
  ) {
    const shape = drawGalaxy(random, cube.size, population);
    const box = boxOf(shape, scene);
    const model = taken.overlapping(box).length === 0 && (await modelOf(scene, shape));
    if (!model) continue;
    placed.push(model);
    taken.add(box, true);
    filled += volume(box.size);
    tries = 0;
  }
  return placed;
}

/** The nearest source whose centroid is within the galaxy's own size of it. */
function match(galaxy: Galaxy, sources: readonly Source[]): Source | undefined {
  const distance = ({ x, y, z }: Source): number =>
    (square(x - galaxy.x) + square(y - galaxy.y)) / square(galaxy.extent + 1) +
    square((z - galaxy.z) / (0.6 * galaxy.width + 4));
  return sources
    .filter((source) => source.flux > 0 && distance(source) < 1)
    .sort((a, b) => distance(a) - distance(b))[0];
}

function binned(galaxies: readonly Injected[], [low, high]: readonly number[]): Injection {
  const count = high > low ? BINS : 1;
  const edge = (k: number): number => low * exp((k * log(high / low)) / count);
  const binOf = ({ snr }: Injected): number =>
    Math.min(count - 1, Math.floor((count * log(snr / low)) / log(high / low) || 0));
  const bins = range(count).map((k) => {
    const members = galaxies.filter((galaxy) => count === 1 || binOf(galaxy) === k);
    const ratios = members.flatMap(({ found, flux }) => (found ? found.flux / flux : []));
    const [injected, found] = [members.length, ratios.length];
    // Laplace's rule gives a share of none or all an error too.
    const share = (found + 1) / (injected + 2);
    const mean = sum(ratios) / found;
    const scatter = Math.sqrt(sum(ratios.map((ratio) => square(ratio - mean))) / (found - 1));
    return {
      snr: [edge(k), edge(k + 1)],
      injected,
      found,
      completeness: injected > 0 ? found / injected : null,
      completenessError: injected > 0 ? Math.sqrt((share * (1 - share)) / (injected + 3)) : null,
      fluxRatio: found > 0 ? median(ratios) : null,
      // A median's error is a quarter more than a mean's.
      fluxRatioError: found > 1 ? (1.253 * scatter) / Math.sqrt(found) : null,
    };
  });
  return { injected: galaxies.length, found: galaxies.filter(({ found }) => found).length, bins };
}

function injectedCsv(galaxies: readonly Injected[]): string {
  const truths = ['x', 'y', 'z', 'flux', 'snr', 'width', 'extent', 'profile'] as const;
  const measures = ['x', 'y', 'z', 'flux', 'fluxError', 'w50', 'score'] as const;
  return csvText(
    [...truths, 'found', ...measures.map((key) => `found${key[0].toUpperCase()}${key.slice(1)}`)],
    galaxies.map((galaxy) =>
      [
        ...truths.map((key) => galaxy[key]),
        Number(Boolean(galaxy.found)),
        ...measures.map((key) => galaxy.found?.[key]),
      ].map(cellOf),
    ),
  );
}

/** Each search goes through every step again, but judges as the cube's own did: the added galaxies would make it bolder. */
export async function injectSources(
  context: AnalysisContext,
  plan: SearchPlan,
  { scene, sources, judge }: Searched,
): Promise<{ injection: Injection; csv: string }> {
  const { inject: count = 0, injectSnr = USUAL_SNR } = plan.options;
  const snr = injectSnr.toSorted((a, b) => a - b);
  const random = new Random(context.seed);
  const own = [...plan.given, ...sources.map(({ mask }) => mask)];
  const galaxies: Injected[] = [];
  while (galaxies.length < count) {
    const placed = await placeGalaxies(scene, random, count - galaxies.length, snr, own);
    if (placed.length === 0)
      throw new AnalysisError(`${scene.input.cube.source.name}: there is no room beside its own sources to inject one`);
    const progress = (): void => context.progress('injecting', galaxies.length, count);
    // Only the cube's own search is cut into shards.
    const quiet = { ...context, parts: undefined, progress };
    const again = await searchCube(
      quiet,
      { ...scene.input, stamps: placed.map(({ block }) => block) },
      { ...plan, judge },
    );
    const found: Source[] = [];
    for await (const { source } of measureSources(again.scene, again.sources)) found.push(source);
    galaxies.push(...placed.map(({ galaxy }) => ({ ...galaxy, found: match(galaxy, found) })));
  }
  return { injection: binned(galaxies, snr), csv: injectedCsv(galaxies) };
}
