// From the detections of the bank to sources with masks. The strongest goes first, and its voxels are then hidden from the rest.
import type { AnalysisContext } from '../../job/analysis.js';
import { square } from '../../numeric/linalg.js';
import { type Box, BoxIndex, contains, grown, hull, perAxis, type Triple, triple } from '../box.js';
import type { Detection } from '../link.js';
import { apertureFor, CORE, cylinderOf } from './aperture.js';
import { STRONG_GROUP } from './engines.js';
import { growMask } from './grow.js';
import { boxOfMask, type Growth, holds, type Mask, sharedVoxels, union, voxelsIn } from './mask.js';
import { type Scene, withStamps } from './scene.js';
import { type Group, marginOf, type Outline, segment, type Step, stepsFor } from './segment.js';
import { isVast, type Template } from './template.js';
import type { TemplateFitter } from './template-fit.js';
import { baselineChannelsOf, type Candidate, isPointAbsorber, type Lead, vet } from './vetting.js';

export interface Extracted extends Outline {
  candidate: Candidate;
  reliability: number;
  /** The mask before it grew by shells. */
  start: Mask;
  /** Whether the voxels themselves drew the mask, so that its edge moves with the noise. */
  followsNoise: boolean;
}

export interface Judge {
  reliability(candidate: Candidate): number;
  /** What a source needs, and what an absorption line does. */
  least(sign: number): number;
}

export interface ExtractionSettings {
  fitter: TemplateFitter;
  judge: Judge;
  /** The runs of a detection. */
  maskOf(detection: Detection): Mask;
  /** Voxels that are no part of any source to be found. */
  given: readonly Mask[];
  growth?: Growth;
}

/** A template up to this many beams wide, in a detection up to that many, is a compact source. */
const COMPACT = { template: 1.2, detection: 7 };
/** A group inside a stronger source's detection is looked at as a source of its own from this score. */
const WORTH_VETTING = 3.8;
/**
 * A source is its template's aperture alone if that holds most of its significant voxels. From an S/N at which those show
 * its shape, the aperture must hold nearly all of them, and they must fill a good share of its core.
 */
const SIMPLE = { held: 0.75, snr: 25, heldIfBright: 0.95, filled: 0.6 };
/** Below this S/N and this size in beams, a source's voxels show no more than its template does. */
const PLAIN_SNR = SIMPLE.snr;
const PLAIN_BEAMS = 1.6;
/** Beside a vast source, a resolved candidate of this score may be a piece of it, though too weak to stand alone. */
const PIECE = { score: 5.1, beams: 1 };
const LEAST_FREE = 0.25;
const MOST_ENLARGEMENTS = 6;

/** The brightness, in standardised voxels, of the patterns that raise the noise around a candidate. */
export const floorOf = ({ template, excess }: Candidate): number => template.sigma * Math.sqrt(square(excess) - 1);

const centreOf = ({ template }: Candidate, box: Box): Triple =>
  triple((i) =>
    Math.min(
      Math.max(Math.floor([template.x, template.y, template.z][i]), box.origin[i]),
      box.origin[i] + box.size[i] - 1,
    ),
  );

/** The groups in a box around a detection: the candidate's own, the others within the detection, and the strong rest. */
interface Neighbourhood {
  main?: Group;
  inside: Group[];
  outside: Group[];
  /** Where the other sign is strong within the detection. */
  hole?: Triple;
}

class Extraction {
  readonly sources: Extracted[] = [];
  private readonly claimed = new BoxIndex<Mask>();
  /** The apertures of the candidates whose turn is still to come. */
  private readonly waiting = new BoxIndex<{ detection: Detection; aperture: Mask }>();
  private readonly taken = new Set<Detection>();
  private readonly apertures = new WeakMap<Template, Mask>();
  private readonly steps: Step[];
  private readonly limits: Triple;

  constructor(
    private readonly scene: Scene,
    private readonly settings: ExtractionSettings,
  ) {
    this.steps = stepsFor(scene);
    this.limits = scene.input.cube.size;
    for (const mask of settings.given) this.claimed.add(boxOfMask(mask), mask);
  }

  expect(detection: Detection, candidate: Candidate): void {
    const aperture = this.apertureOf(candidate);
    this.waiting.add(boxOfMask(aperture), { detection, aperture });
  }

  async take(detection: Detection, vetted: Candidate): Promise<void> {
    this.taken.add(detection);
    const near = this.claimed.overlapping(boxOfMask(this.apertureOf(vetted)));
    if (near.some((mask) => holds(mask, vetted.place))) return;
    const candidate = near.length > 0 ? await this.vetAgain(vetted, []) : vetted;
    if (!this.passes(candidate)) return;
    if (this.isPlain(detection, candidate)) return this.accept(candidate, undefined, []);
    const { main, inside, outside, hole } = await this.neighbourhoodOf(detection, candidate);
    if (hole && candidate.sign > 0) await this.takeAbsorber(hole);
    const strong = [...inside, ...outside].filter(({ score }) => score >= STRONG_GROUP);
    const masksOf = (groups: readonly Outline[]): Mask[] => groups.map(({ mask }) => mask);
    // The first template was fitted with the strong neighbours in view, and may span them.
    const leadOf = (group: Group): Candidate => ({ ...candidate, place: group.place, box: boxOfMask(group.mask) });
    const spans = strong.some(({ core }) => sharedVoxels(core, this.apertureOf(candidate)) > 0);
    const own = spans && main ? await this.vetAgain(leadOf(main), masksOf(strong)) : candidate;
    if (this.passes(own)) await this.accept(own, main, masksOf(strong));
    for (const group of inside.filter(({ score }) => score >= WORTH_VETTING).sort((a, b) => b.score - a.score)) {
      if (this.claimed.overlapping(boxOfMask(group.mask)).some((mask) => holds(mask, group.place))) continue;
      const others = masksOf(strong.filter((other) => other !== group));
      // A wide template from a speck of noise would otherwise reach the source of another detection.
      const coming = this.waiting
        .overlapping(this.reachOf(leadOf(group)))
        .filter((each) => !this.taken.has(each.detection) && !holds(each.aperture, group.place));
      const further = await this.vetAgain(leadOf(group), [...others, ...coming.map(({ aperture }) => aperture)]);
      if (this.passes(further)) await this.accept(further, group, others);
    }
  }

  /** Within bright emission the wide filters outscore the narrow ones, so absorption there has no detection of its own. */
  private async takeAbsorber(place: Triple): Promise<void> {
    const absorber = await this.vetAgain({ sign: -1, place, box: { origin: place, size: [1, 1, 1] } }, []);
    if (isPointAbsorber(absorber, this.scene.input.beam) && this.passes(absorber))
      await this.accept(absorber, undefined, []);
  }

  /** Such a piece stays only if it is later joined to a source. */
  async takePiece(vetted: Candidate): Promise<void> {
    const { beam } = this.scene.input;
    const isPiece = ({ score, template }: Candidate): boolean =>
      score >= PIECE.score && template.spot.pixels > PIECE.beams * beam;
    if (!isPiece(vetted)) return;
    const near = this.claimed.overlapping(this.reachOf(vetted));
    const isHost = ({ candidate, mask }: Extracted): boolean =>
      candidate.sign === vetted.sign && isVast(candidate.template, beam) && near.includes(mask);
    if (!this.sources.some(isHost) || near.some((mask) => holds(mask, vetted.place))) return;
    const candidate = await this.vetAgain(vetted, []);
    if (isPiece(candidate)) await this.accept(candidate, undefined, []);
  }

  /** Whether the template accounts for all that stood out, so that there is nothing for finer steps to find. */
  private isPlain(detection: Detection, candidate: Candidate): boolean {
    const { snr, spot, profile } = candidate.template;
    const { beam } = this.scene.input;
    const smeared = perAxis([Math.round(beam / 2), Math.max(6, Math.round(profile.channels / 2))]);
    const explained = grown(boxOfMask(this.apertureOf(candidate)), smeared, this.limits);
    return snr < PLAIN_SNR && spot.pixels <= PLAIN_BEAMS * beam && contains(explained, detection);
  }

  passes(candidate: Candidate): boolean {
    const { judge } = this.settings;
    return judge.reliability(candidate) >= judge.least(candidate.sign);
  }

  private apertureOf({ template }: Candidate): Mask {
    if (!this.apertures.has(template))
      this.apertures.set(template, cylinderOf(template, apertureFor(template), this.limits));
    return this.apertures.get(template)!;
  }

  private sceneOf({ baseline }: Candidate): Scene {
    return baseline ? withStamps(this.scene, [baseline.stamp]) : this.scene;
  }

  /** What a template from a candidate's place can cover. */
  private reachOf({ box }: Lead): Box {
    const { pixels, channels } = this.settings.fitter.family.largest;
    return grown(box, perAxis([Math.ceil(2 * pixels), Math.ceil(channels)]), this.limits);
  }

  private vetAgain(lead: Lead, hidden: readonly Mask[]): Promise<Candidate> {
    return vet(this.scene, this.settings.fitter, lead, [...this.claimed.overlapping(this.reachOf(lead)), ...hidden]);
  }

  /** The box is enlarged for as long as the detection's groups reach its sides. */
  private async neighbourhoodOf(detection: Detection, candidate: Candidate): Promise<Neighbourhood> {
    const { beam } = this.scene.input;
    const detected = this.settings.maskOf(detection);
    const core = cylinderOf(candidate.template, CORE, this.limits);
    const reach = perAxis([marginOf(beam)[0] + 1, 2]);
    const extent = Math.max(detection.size[0], detection.size[1]);
    let isCompact = candidate.template.spot.pixels <= COMPACT.template * beam && extent <= COMPACT.detection * beam;
    let box = grown(
      hull(detection, boxOfMask(this.apertureOf(candidate))),
      perAxis([Math.ceil((isCompact ? 1 : 3) * beam), 6]),
      this.limits,
    );
    for (let round = 0; ; round++) {
      const request = {
        box,
        centre: centreOf(candidate, box),
        sign: candidate.sign,
        hidden: this.claimed.overlapping(box),
        floor: floorOf(candidate),
        baselineChannels: baselineChannelsOf(this.scene, detection, candidate),
        isCompact,
      };
      const { groups: all, opposite } = await segment(this.sceneOf(candidate), this.steps, request);
      const main =
        all.find(({ isCentral }) => isCentral) ??
        all.filter(({ place }) => holds(core, place)).sort((a, b) => b.score - a.score)[0];
      const inside = all.filter((group) => group !== main && holds(detected, group.place));
      const outside = all.filter((group) => group !== main && !inside.includes(group));
      const cut = [main, ...inside.filter(({ score }) => score >= STRONG_GROUP)]
        .filter((group) => group?.core.length > 0)
        .map((group) => boxOfMask(group.core))
        .filter((each) => !contains(box, grown(each, reach, this.limits)));
      const hole = opposite && holds(detected, opposite) ? opposite : undefined;
      if (cut.length === 0 || round === MOST_ENLARGEMENTS) return { main, inside, outside, hole };
      const wider = (each: Box): Box =>
        grown(
          each,
          triple((i) => Math.ceil(Math.max(each.size[i] / 3, i < 2 ? 3 * beam : 12))),
          this.limits,
        );
      box = cut.map(wider).reduce(hull, box);
      isCompact = false;
    }
  }

  private async accept(candidate: Candidate, group: Outline | undefined, neighbours: readonly Mask[]): Promise<void> {
    const aperture = this.apertureOf(candidate);
    const core = cylinderOf(candidate.template, CORE, this.limits);
    const isBright = candidate.template.snr >= SIMPLE.snr;
    // The aperture of any other profile has a margin for error, which a bright line does not need.
    const isGaussian = candidate.template.profile.kind === 'gaussian';
    const isSimple =
      !group ||
      (sharedVoxels(group.core, aperture) >= (isBright ? SIMPLE.heldIfBright : SIMPLE.held) * voxelsIn(group.core) &&
        (!isBright || (isGaussian && sharedVoxels(group.core, core) >= SIMPLE.filled * voxelsIn(core))));
    // Where the voxels themselves show the source's shape, a cylinder would add nothing but noise.
    const isOutlined = group !== undefined && (isBright || voxelsIn(group.core) > voxelsIn(core));
    const parts = isSimple ? [aperture] : isOutlined ? [group.mask] : [group.mask, aperture];
    const othersNear = (box: Box): Mask[] => [...this.claimed.overlapping(box), ...neighbours];
    const start = union(parts, othersNear(parts.map(boxOfMask).reduce(hull)));
    // What is left of an aperture that lies mostly on other sources is their skirt.
    if (voxelsIn(start) < LEAST_FREE * voxelsIn(parts[0])) return;
    const request = {
      sign: candidate.sign,
      othersNear,
      floor: floorOf(candidate),
      baselineChannels: baselineChannelsOf(this.scene, boxOfMask(start), candidate),
      fixed: this.settings.growth,
    };
    const mask = await growMask(this.sceneOf(candidate), start, request);
    this.claimed.add(boxOfMask(mask), mask);
    const reliability = this.settings.judge.reliability(candidate);
    this.sources.push({
      candidate,
      reliability,
      mask,
      start,
      followsNoise: !isSimple,
      core: isSimple ? core : isOutlined ? group.core : union([group.core, core]),
    });
  }
}

export async function extractSources(
  { progress }: Pick<AnalysisContext, 'progress'>,
  scene: Scene,
  vetted: ReadonlyMap<Detection, Candidate>,
  settings: ExtractionSettings,
): Promise<Extracted[]> {
  const extraction = new Extraction(scene, settings);
  // A galaxy's mask would otherwise close over the absorption against its nucleus.
  const rankOf = (candidate: Candidate): number => Number(isPointAbsorber(candidate, scene.input.beam));
  const ordered = [...vetted].sort(
    ([a, one], [b, other]) => rankOf(other) - rankOf(one) || Math.abs(b.peak) - Math.abs(a.peak),
  );
  const passing = ordered.filter(([, candidate]) => extraction.passes(candidate));
  for (const [detection, candidate] of passing) extraction.expect(detection, candidate);
  for (const [n, [detection, candidate]] of passing.entries()) {
    await extraction.take(detection, candidate);
    progress('drawing masks', n + 1, passing.length);
  }
  for (const [, candidate] of ordered) if (!extraction.passes(candidate)) await extraction.takePiece(candidate);
  return extraction.sources;
}
