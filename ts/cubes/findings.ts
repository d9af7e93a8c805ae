// What the search found out about the cube itself, for result.json and as warnings.
import { median, square, sum } from '../numeric/linalg.js';
import { BAD_DAMPING, perChannel } from './background/model.js';
import type { Box } from './box.js';
import { FWHM_PER_SIGMA } from './filters.js';
import { stretchesWhere } from './measuring/cutout.js';
import { sharedOver } from './noise-shape.js';
import type { CubeFindings } from './result-schemas.js';
import type { Searched } from './search.js';

export function findingsOf({ scene: { input, background, shape }, candidates }: Searched): CubeFindings {
  const { size, corner } = input.cube;
  const band: Box = { origin: [0, 0, 0], size };
  const damping = perChannel(background, band, (segment, k) => segment.damping[k]);
  const offsets = perChannel(background, band, (segment, k) => segment.offsets[k]);
  const offset = median(offsets);
  const ripples = candidates.filter(({ baseline }) => baseline?.isRipple).map(({ template }) => template);
  const isFirstThere = ({ x, y }: { x: number; y: number }, n: number): boolean =>
    ripples.findIndex((other) => square(other.x - x) + square(other.y - y) < square(2 * input.beam)) === n;
  return {
    badChannels: stretchesWhere(size[2], (z) => damping[z] >= BAD_DAMPING).map(([first, end]) => [
      corner[2] + first,
      corner[2] + end - 1,
    ]),
    offset,
    offsetVariation: offsets.reduce((most, value) => Math.max(most, Math.abs(value - offset)), 0),
    continuumShare:
      sum(background.segments.map(({ places }) => places.length)) / (background.segments.length * size[0] * size[1]),
    ripples: ripples.filter(isFirstThere).map(({ x, y }) => [corner[0] + x, corner[1] + y]),
    correlatedPixels: FWHM_PER_SIGMA * shape.skyLength(input.beam),
    correlatedChannels: sharedOver(shape.bandCorrelations(size[2])),
  };
}

const MOST_NAMED = 8;
const listed = (items: readonly string[]): string =>
  items.slice(0, MOST_NAMED).join(', ') + (items.length > MOST_NAMED ? ', …' : '');
/** Noise alone gives a few pixels a continuum, which is not worth a word. */
const NOTABLE_CONTINUUM = 0.005;

export function warningsOf(
  { badChannels, offset, offsetVariation, continuumShare, ripples }: CubeFindings,
  unit: string,
): string[] {
  const amount = (value: number): string => `${Number(value.toPrecision(2))} ${unit}`.trim();
  const undo = 'If that is line emission, give --mean zero.';
  const warnings = [
    badChannels.length > 0 &&
      `Channels ${listed(badChannels.map(([first, last]) => (last > first ? `${first}–${last}` : `${first}`)))} hold interference, sidelobes or foreground emission. They count less in the search, and sources in them have flag 4.`,
    offsetVariation > 0 &&
      `Whole channels have a ripple or offsets of up to ${amount(offsetVariation)}, which were taken off. ${undo}`,
    offset !== 0 && offsetVariation === 0 && `The cube has an offset of ${amount(offset)}, which was taken off.`,
    continuumShare > NOTABLE_CONTINUUM &&
      `A continuum was taken off ${(100 * continuumShare).toFixed(1)}% of the field. ${undo}`,
    ripples.length > 0 &&
      `The baseline has ripples at the pixels ${listed(ripples.map((place) => `(${place.map(Math.round).join(', ')})`))}. Sources there have flag 16.`,
  ];
  return warnings.filter((warning) => warning !== false);
}
