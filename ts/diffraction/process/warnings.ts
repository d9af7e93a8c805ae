// What `process` tells the user about headers that were wrong and crystals that misbehaved.
import type { AnalysisContext } from '../../job/analysis.js';
import { sum } from '../../numeric/linalg.js';
import { fixed, percent } from '../../report/numbers.js';
import { beamCentreOf, detectorDistance } from '../images/placement.js';
import type { Sweep } from '../images/sweep.js';
import type { Indexing } from '../indexing/index-sweeps.js';
import type { SweepIntegration } from '../integration/integrate-sweeps.js';
import { distanceFromBeam } from './beam-search.js';
import type { LearntImages } from './index-images.js';

/** How far refinement may move things from the headers without a word: pixels, a share, and degrees. */
const NOTABLE = { beamCentre: 5, distance: 0.02, tilt: 1 };
const MOST_SPOTS = 0.7;

function warnOfAxis({ warn, note }: AnalysisContext, { goniometer }: Sweep, { axis, sweeps }: Indexing): void {
  const direction = sweeps[0].geometry.goniometer.axis.map((part) => Math.round(1000 * part) / 1000 + 0).join(',');
  if (!goniometer.axisStated) note(`the header names no rotation axis; ${direction} fits the spots best`);
  else if (axis !== 'as given')
    warn(`The stated rotation axis does not fit the spots. It was ${axis}, to ${direction}.`);
}

function warnOfDetector(
  { warn }: AnalysisContext,
  headers: readonly Sweep[],
  { sweeps, twoTheta, tilts }: Indexing,
): void {
  if (twoTheta !== 'as given') warn(`The stated two-theta angle does not fit the spots. It was ${twoTheta}.`);
  if (tilts.detector > NOTABLE.tilt)
    warn(`The detector is tilted by ${tilts.detector.toFixed(1)}° from its stated place.`);
  const messages = sweeps.flatMap(({ geometry }, s) => {
    const stated = beamCentreOf(headers[s].detector, headers[s].beam.direction);
    const refined = beamCentreOf(geometry.detector, geometry.beam.direction);
    const statedDistance = detectorDistance(headers[s].detector);
    const distance = detectorDistance(geometry.detector);
    return [
      stated &&
        refined &&
        distanceFromBeam(geometry, stated) > NOTABLE.beamCentre &&
        `The beam centre is at ${fixed(refined, 1)}, not the stated ${fixed(stated, 1)}.`,
      Math.abs(distance / statedDistance - 1) > NOTABLE.distance &&
        `The distance refined to ${distance.toFixed(1)} mm from the stated ${statedDistance.toFixed(1)} mm.`,
    ];
  });
  for (const message of new Set(messages)) if (message) warn(message);
}

export function warnOfIndexing(
  context: AnalysisContext,
  { sweeps, indexing, lattices, strengthLeftOut }: LearntImages,
): void {
  warnOfAxis(context, sweeps[0], indexing);
  if (lattices.length === 1 && indexing.fraction < MOST_SPOTS)
    context.warn(
      `Only ${percent(indexing.fraction, 1)} of the spots are indexed. The rest may come from a crystal with another cell, ice or salt.`,
    );
  warnOfDetector(context, sweeps, indexing);
  if (strengthLeftOut !== undefined)
    context.warn(
      `There are reflections between the points of the given cell's lattice, with ${percent(strengthLeftOut, 1)} of their intensity. They are left out; without --cell they are integrated.`,
    );
}

export function warnOfIntegration({ warn }: AnalysisContext, integrations: readonly SweepIntegration[]): void {
  const dropped = sum(integrations.map((integration) => integration.dropped));
  if (dropped > 0) warn(`${dropped} partials were left out on crowded frames: see --max-per-frame.`);
  if (integrations.some(({ rockingFitted }) => !rockingFitted))
    warn('Too few reflections are strong enough to measure the mosaicity, so it is only a guess.');
}
