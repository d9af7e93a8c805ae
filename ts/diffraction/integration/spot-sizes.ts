// The size of the spots against resolution, from the strong ones. Weak reflections are fitted too low by a profile that
// is too narrow, and the outer shells have no strong ones to say how wide it should be. So a trend is carried outwards.
import { clamp, median, range, square, sum, thinned } from '../../numeric/linalg.js';
import { SHELLS, SPOT_SIGMA_LIMITS, type SpotSizes } from './engines.js';
import { ACROSS, ALONG, LENGTH, type StrongPartial } from './survey.js';

const LEAST_PARTIALS = 5;
/** A shell is measured if it has this many strong partials. With as many again, it counts as much as the trend does. */
const PARTIALS_PER_SHELL = 25;
const MOST_PER_SHELL = 500;
/** The trend may carry a variance to this many times that of the outermost measured shell. */
const MOST_GROWTH = 4;

interface MeasuredShell {
  shell: number;
  count: number;
  /** The medians over its strong partials: of `leverAt`, and of the variance in pixels². */
  lever: number;
  variance: number;
}

/**
 * Mosaic spread, strain and the sensor's depth all widen a spot in proportion to its distance from the beam. This is
 * nearly the square of that, tan²2θ, but stays finite at high angles. It takes 2·sin θ.
 */
const leverAt = (chord: number): number => square(chord) * (1 + square(chord));

/**
 * The run of shells around the richest that have enough strong partials. Beyond a shell with too few, what seems
 * strong is mostly not the crystal's: hot pixels, ice, the edge of a shadow.
 */
function measuredShells(members: readonly StrongPartial[][]): number[] {
  const counts = members.map(({ length }) => length);
  let first = counts.indexOf(Math.max(...counts));
  let last = first;
  while (counts[first - 1] >= PARTIALS_PER_SHELL) first--;
  while (counts[last + 1] >= PARTIALS_PER_SHELL) last++;
  return range(last - first + 1).map((i) => first + i);
}

/** The straight line of variance against lever through the shells, by weighted least squares. It never falls. */
function trendOf(shells: readonly MeasuredShell[]): (lever: number) => number {
  const mean = (value: (shell: MeasuredShell) => number): number =>
    sum(shells.map((shell) => shell.count * value(shell))) / sum(shells.map(({ count }) => count));
  const middle = mean(({ lever }) => lever);
  const level = mean(({ variance }) => variance);
  const covariance = mean(({ lever, variance }) => (lever - middle) * (variance - level));
  const slope = shells.length > 1 ? covariance / mean(({ lever }) => square(lever - middle)) : 0;
  const least = Math.min(...shells.map(({ variance }) => variance)) / 2;
  return (lever) => Math.max(level + Math.max(slope, 0) * (lever - middle), least, square(SPOT_SIGMA_LIMITS[0]));
}

/** The standard deviation in the middle of each shell: the trend, corrected by the nearest shell that was measured. */
function sigmasOf(shells: readonly MeasuredShell[], levers: readonly number[]): number[] {
  const trend = trendOf(shells);
  return levers.map((lever, shell) => {
    const nearest = shells[clamp(shell - shells[0].shell, 0, shells.length - 1)];
    const trust = nearest.count / (nearest.count + PARTIALS_PER_SHELL);
    const correction = 1 + trust * (nearest.variance / trend(nearest.lever) - 1);
    const variance = Math.min(trend(lever) * correction, MOST_GROWTH * nearest.variance);
    return clamp(Math.sqrt(variance), 1.5 * SPOT_SIGMA_LIMITS[0], SPOT_SIGMA_LIMITS[1]);
  });
}

/** `wavelength` is in ångströms. */
export function fitSizes(strong: readonly StrongPartial[], previous: SpotSizes, wavelength: number): SpotSizes {
  if (strong.length < LEAST_PARTIALS) return previous;
  const { maxLength } = previous;
  const members = range(SHELLS).map((): StrongPartial[] => []);
  for (const partial of strong)
    members[Math.min(Math.floor((partial.block.rows[partial.at + LENGTH] / maxLength) * SHELLS), SHELLS - 1)].push(
      partial,
    );
  const measured = measuredShells(members);
  const levers = range(SHELLS).map((shell) => leverAt(((shell + 0.5) / SHELLS) * maxLength * wavelength));
  const sigmas = (field: number): number[] => {
    const shells = measured.map((shell): MeasuredShell => {
      // Where no shell has enough on its own, all the strong partials give one size.
      const partials = thinned(members[shell].length >= PARTIALS_PER_SHELL ? members[shell] : strong, MOST_PER_SHELL);
      const medianOf = (own: number): number => median(partials.map(({ block, at }) => block.rows[at + own]));
      return {
        shell,
        count: partials.length,
        lever: leverAt(medianOf(LENGTH) * wavelength),
        variance: Math.max(medianOf(field), 0),
      };
    });
    return sigmasOf(shells, levers);
  };
  return { maxLength, across: sigmas(ACROSS), along: sigmas(ALONG) };
}
