// Finds the template that best matches a source, by turns on the sky and along the band.
import { square } from '../../numeric/linalg.js';
import type { Block, Box, Triple } from '../box.js';
import {
  meritOf,
  phaseOf,
  type Place,
  type Profile,
  skySigma,
  type Template,
  type TemplateFamily,
  ZONE_SHIFTS,
  zoneOf,
} from './template.js';

/** A rotating disc has at least this share of its horns' brightness between them. With less, they are two lines. */
const LEAST_MIDDLE = 0.08;
/** Rotation is looked for in lines of at least so many channels. */
const ROTATING_FROM = 7;
/** The ends of a line are at most so many of the spot's σ off its centre. */
const MOST_SHEAR = 2.5;
/** Rotation cannot add this much to a merit, so a disc that is further behind the best template is not tried. */
const mostGainOver = (merit: number): number => 8 + 0.5 * merit;

/** The sum of `weights` times a row of `length` values at `row`, when the first weight falls on its element `first`. */
function weighted(weights: Float64Array, values: Float32Array, row: number, length: number, first: number): number {
  const end = Math.min(weights.length, length - first);
  let total = 0;
  for (let i = Math.max(0, -first); i < end; i++) total += weights[i] * values[row + first + i];
  return total;
}

/** The weighted mean under a spot of one of the planes of a box's size. */
export function meanUnder({ origin, size }: Box, values: Float32Array, plane: number, { x, y, spot }: Place): number {
  const across = spot.lines[phaseOf(x)];
  const down = spot.lines[phaseOf(y)];
  const left = Math.floor(x) + across.start - origin[0];
  const top = Math.floor(y) + down.start - origin[1];
  const endRow = Math.min(down.weights.length, size[1] - top);
  let mean = 0;
  for (let j = Math.max(0, -top); j < endRow; j++)
    mean += down.weights[j] * weighted(across.weights, values, (plane * size[1] + top + j) * size[0], size[0], left);
  return mean;
}

/** That mean in each channel of a block. */
export function spectrumUnder(block: Block, place: Place): Float32Array {
  const means = new Float32Array(block.size[2]);
  for (let k = 0; k < means.length; k++) means[k] = meanUnder(block, block.values, k, place);
  return means;
}

function addPlane(map: Float32Array, values: Float32Array, first: number, weight: number): void {
  for (let i = 0; i < map.length; i++) map[i] += weight * values[first + i];
}

/** The weighted mean of each pixel under a template's profile. */
export function underProfile(
  { origin, size, values }: Block,
  { z, profile }: Pick<Template, 'z' | 'profile'>,
): Float32Array {
  const map = new Float32Array(size[0] * size[1]);
  const front = z + profile.start - origin[2];
  for (let k = Math.max(0, -front); k < Math.min(profile.weights.length, size[2] - front); k++)
    addPlane(map, values, (front + k) * map.length, profile.weights[k]);
  return map;
}

const underProfileAt = (spectrum: Float32Array, { weights, start }: Profile, z: number): number =>
  weighted(weights, spectrum, 0, spectrum.length, z + start);

/** The channel where a profile matches a spectrum best, of those where it covers `start`. */
function bestCentre(spectrum: Float32Array, profile: Profile, start: number): number {
  const step = Math.ceil(profile.channels / 16);
  const reach = step * Math.floor((profile.channels / 2 + 3) / step);
  let highest = -Infinity;
  let centre = start;
  for (let z = start - reach; z <= start + reach && z < spectrum.length; z += step) {
    const value = z < 0 ? -Infinity : underProfileAt(spectrum, profile, z);
    if (value <= highest) continue;
    highest = value;
    centre = z;
  }
  return centre;
}

function meanBetween(spectrum: Float32Array, from: number, to: number): number {
  const first = Math.max(0, Math.round(from));
  const end = Math.min(spectrum.length, Math.round(to) + 1);
  let total = 0;
  for (let k = first; k < end; k++) total += spectrum[k];
  return end > first ? total / (end - first) : 0;
}

function isHollow(spectrum: Float32Array, centre: number, { kind, channels }: Profile): boolean {
  if (kind === 'gaussian') return false;
  const meanOf = (from: number, to: number): number =>
    meanBetween(spectrum, centre + from * channels, centre + to * channels);
  return meanOf(-0.2, 0.2) < (LEAST_MIDDLE * (meanOf(-0.5, -0.25) + meanOf(0.25, 0.5))) / 2;
}

/** A template's place and form on the sky. */
type Track = Place & Pick<Template, 'shear'>;

const NO_SHEAR = [0, 0] as const;
const isSheared = ({ shear }: Track): boolean => shear[0] !== 0 || shear[1] !== 0;
const toHalves = (value: number): number => Math.round(2 * value) / 2;

const placeInZone = ({ x, y, spot, shear }: Track, zone: number): Place => ({
  x: x + toHalves(ZONE_SHIFTS[zone] * shear[0]),
  y: y + toHalves(ZONE_SHIFTS[zone] * shear[1]),
  spot,
});

const better = (a: Template, b: Template): Template => (meritOf(b) > meritOf(a) ? b : a);

/** For a source of a sign at a place in a block of standardised voxels. */
export class TemplateFit {
  private readonly summed: (Pick<Template, 'z' | 'profile'> & { maps: Float32Array[] })[] = [];

  constructor(
    private readonly family: TemplateFamily,
    private readonly block: Block,
    private readonly sign: number,
    private readonly start: Triple,
  ) {}

  best(): Template {
    const { spots, profiles } = this.family;
    const tracks = spots
      .filter((_, n) => [0, 3, 5].includes(n))
      .map((spot) => ({ x: this.start[0], y: this.start[1], spot, shear: NO_SHEAR }));
    const tried = tracks.flatMap((track) => this.profilesAlong(track, spectrumUnder(this.block, track), profiles));
    const still = this.refined(tried.reduce(better));
    // The best still template of a rotating disc may be on one of its horns, so the best wide one is tried as well.
    const isWide = ({ profile, spot }: Template): boolean =>
      profile.channels > 1.8 * still.profile.channels && spot !== spots[0];
    const wide = tried
      .filter(isWide)
      .sort((a, b) => meritOf(b) - meritOf(a))
      .slice(0, 1);
    return [still, ...wide]
      .filter(
        (each) =>
          each.profile.channels >= ROTATING_FROM && meritOf(still) - meritOf(each) < mostGainOver(meritOf(each)),
      )
      .map((each) => this.refined(this.sheared(each)))
      .reduce(better, still);
  }

  private templateOf({ x, y, spot, shear }: Track, z: number, profile: Profile, value: number): Template {
    const sigma = this.family.shape.unitAt(spot.pixels, profile.channels) * skySigma({ x, y, spot }) * profile.sigma;
    return { x, y, z, spot, shear, profile, sigma, snr: value / sigma };
  }

  /** Each channel from where the template's shear has the source there. */
  private spectrumAlong(template: Template): Float32Array {
    const { block } = this;
    const places = ZONE_SHIFTS.map((_, zone) => placeInZone(template, zone));
    const spectrum = new Float32Array(block.size[2]);
    for (let k = 0; k < spectrum.length; k++)
      spectrum[k] = meanUnder(
        block,
        block.values,
        k,
        places[zoneOf(template.profile, block.origin[2] + k - template.z)],
      );
    return spectrum;
  }

  /** Each profile at its best channel. */
  private profilesAlong(track: Track, spectrum: Float32Array, profiles: readonly Profile[]): Template[] {
    const front = this.block.origin[2];
    const signed = spectrum.map((value) => this.sign * value);
    return profiles.map((profile) => {
      const centre = bestCentre(signed, profile, this.start[2] - front);
      return this.templateOf(
        track,
        front + centre,
        profile,
        isHollow(signed, centre, profile) ? 0 : underProfileAt(signed, profile, centre),
      );
    });
  }

  /** For each zone of a line, the sum of its channels under the profile. The search comes back to the same line often. */
  private zoneMaps({ z, profile }: Template): Float32Array[] {
    const { block, sign } = this;
    const known = this.summed.find((each) => each.z === z && each.profile === profile);
    if (known) return known.maps;
    const maps = ZONE_SHIFTS.map(() => new Float32Array(block.size[0] * block.size[1]));
    const front = z + profile.start - block.origin[2];
    for (let k = Math.max(0, -front); k < Math.min(profile.weights.length, block.size[2] - front); k++)
      addPlane(
        maps[zoneOf(profile, profile.start + k)],
        block.values,
        (front + k) * maps[0].length,
        sign * profile.weights[k],
      );
    this.summed.push({ z, profile, maps });
    return maps;
  }

  /** Gives the template of any track with this one's line. */
  private alongTracks(line: Template): (track: Track) => Template {
    const maps = this.zoneMaps(line);
    return (track) => {
      let value = 0;
      for (let zone = 0; zone < maps.length; zone++)
        value += meanUnder(this.block, maps[zone], 0, placeInZone(track, zone));
      return this.templateOf(track, line.z, line.profile, value);
    };
  }

  /** The best of eight directions of rotation. What rotation spreads over the sky, each channel need not have. */
  private sheared(from: Template): Template {
    const { spots } = this.family;
    const spot = spots[Math.max(1, spots.indexOf(from.spot) - 1)];
    const templateAlong = this.alongTracks(from);
    // prettier-ignore
    const directions = [[1, 0], [0.7, 0.7], [0, 1], [-0.7, 0.7], [-1, 0], [-0.7, -0.7], [0, -1], [0.7, -0.7]];
    return directions
      .flatMap(([dx, dy]) => {
        const shear = [toHalves(dx * from.spot.spread), toHalves(dy * from.spot.spread)] as const;
        // The start may be at one end of the line, and so off its centre.
        const share = Math.max(-1, Math.min(1, (2 * (this.start[2] - from.z)) / from.profile.channels));
        const moved = { x: this.start[0] - toHalves(share * shear[0]), y: this.start[1] - toHalves(share * shear[1]) };
        return [from, moved].map(({ x, y }) => templateAlong({ x, y, spot, shear }));
      })
      .reduce(better);
  }

  /** Climbs in place, size and shear, staying near enough to the start that the source is still the same. */
  private climbed(from: Template): Template {
    const { family, start } = this;
    const templateAlong = this.alongTracks(from);
    const isNear = ({ x, y, spot, shear }: Track): boolean =>
      square(x - start[0]) + square(y - start[1]) <=
        square(2 * spot.spread + 1) + square(shear[0]) + square(shear[1]) &&
      square(shear[0]) + square(shear[1]) <= square(MOST_SHEAR * spot.spread);
    for (let best = from; ;) {
      const { x, y, spot, shear } = best;
      const step = Math.max(0.5, toHalves(spot.spread / 4));
      const moves: Track[] = family.spots
        .filter((_, n) => Math.abs(n - family.spots.indexOf(spot)) === 1)
        .map((other) => ({ x, y, spot: other, shear }));
      for (const by of [-step, step]) {
        moves.push({ x: x + by, y, spot, shear }, { x, y: y + by, spot, shear });
        if (isSheared(best))
          moves.push(
            { x, y, spot, shear: [shear[0] + 2 * by, shear[1]] },
            { x, y, spot, shear: [shear[0], shear[1] + 2 * by] },
          );
      }
      const next = moves.filter(isNear).map(templateAlong).reduce(better, best);
      if (next === best) return best;
      best = next;
    }
  }

  private refined(from: Template): Template {
    let best = from;
    for (let round = 0; round < 2; round++) {
      const moved = this.climbed(best);
      if (moved === best && round > 0) break;
      // The zones of a shear belong to its line, which therefore may change only a little.
      const { channels } = moved.profile;
      const profiles = this.family.profiles.filter(
        (each) => !isSheared(moved) || Math.max(each.channels / channels, channels / each.channels) < 1.6,
      );
      const line = this.profilesAlong(moved, this.spectrumAlong(moved), profiles).reduce(better);
      best = better(moved, isSheared(line) ? this.alongTracks(line)(line) : line);
    }
    return best;
  }
}
