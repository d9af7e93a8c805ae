// The model's blocks as one vector of parameters, and what is believed of each beforehand.
import { range, square } from '../../numeric/linalg.js';
import { DEGREE, type Mat3 } from '../../numeric/vec3.js';
import { detectorDistance } from '../images/placement.js';
import { DEVIATIONS_AT_A_KNOT, type ScanBlock, stepped } from './crystal-block.js';
import { firstUserOf, isShort, type Model } from './model.js';

/** A belief that a parameter, less `other` if there is one, is now `value` too large. */
export interface Prior {
  parameter: number;
  other?: number;
  value: number;
  sigma: number;
}

export interface Parameters {
  count: number;
  priors: Prior[];
  /** The parameters that can move a sweep's spots, in rising order: all of them, or those near each knot. */
  affecting(sweep: number): { shared: number[]; knots: number[][] };
  shifted(shifts: ArrayLike<number>): Model;
}

/** The standard deviations of the priors. Angles are in radians. */
const PRIOR = {
  /** Of one step of the orientation and the metric: it only damps the step. */
  step: 0.1,
  /** Of the detector in its plane, in millimetres. */
  shift: 3,
  /**
   * Shares of the distance. For short data it trades against the cell's size, and small distortions of the detector,
   * which are not random, would decide it.
   */
  distance: 0.005,
  distanceIfShort: 0.0005,
  detectorTilt: 0.2 * DEGREE,
  turnAboutBeam: DEGREE,
  /** One frame cannot tell where the rotation axis lies on the detector, and would only mislead the other sweeps. */
  turnAboutBeamIfStill: 0.01 * DEGREE,
  beamTilt: 0.1 * DEGREE,
  /** Of the crystal at a knot, and from one knot to the next. */
  turn: 0.1 * DEGREE,
  turnPerKnot: 0.03 * DEGREE,
  strain: 1e-3,
  strainPerKnot: 1e-4,
  /** A sweep with one knot shares the cell of the others. */
  strainIfRigid: 1e-5,
};

/**
 * Headers are mostly right and crystals mostly still, but either can be off by degrees. So the priors on angles have
 * long tails, as Student's distribution has: they widen once the spots have pulled the angle away.
 */
const longTailed = (value: number, sigma: number): number => Math.sqrt(square(sigma) + square(value / 2));

const isTurn = (deviation: number): boolean => deviation % DEVIATIONS_AT_A_KNOT < 3;

/** Numbers the parameters as they are added. A parameter's first prior has its own number. */
class PriorList {
  readonly priors: Prior[] = [];

  add(value: number, sigma: number): number {
    const parameter = this.priors.length;
    this.priors.push({ parameter, value, sigma });
    return parameter;
  }

  addAngle(value: number, sigma: number): number {
    return this.add(value, longTailed(value, sigma));
  }
}

function addDetector(list: PriorList, model: Model, detector: number, isStill: boolean): number[] {
  const [alongFast, alongSlow, alongNormal, aboutFast, aboutSlow, aboutBeam] = model.detectors[detector];
  const distance = detectorDistance(model.headers[firstUserOf(model, 'detector', detector)].detector);
  const distanceShare = isShort(model.headers) ? PRIOR.distanceIfShort : PRIOR.distance;
  return [
    list.add(alongFast, PRIOR.shift),
    list.add(alongSlow, PRIOR.shift),
    list.add(alongNormal, distanceShare * distance),
    list.addAngle(aboutFast, PRIOR.detectorTilt),
    list.addAngle(aboutSlow, PRIOR.detectorTilt),
    list.addAngle(aboutBeam, isStill ? PRIOR.turnAboutBeamIfStill : PRIOR.turnAboutBeam),
  ];
}

function addScan(list: PriorList, deviations: ScanBlock): number[] {
  const strain = deviations.length > DEVIATIONS_AT_A_KNOT ? PRIOR.strain : PRIOR.strainIfRigid;
  return deviations.map((value, i) => (isTurn(i) ? list.addAngle(value, PRIOR.turn) : list.add(value, strain)));
}

/** A crystal changes little from one knot to the next. */
function smoothness(deviations: ScanBlock, parameters: readonly number[]): Prior[] {
  return deviations.slice(DEVIATIONS_AT_A_KNOT).map((deviation, before) => {
    const value = deviation - deviations[before];
    const sigma = isTurn(before) ? longTailed(value, PRIOR.turnPerKnot) : PRIOR.strainPerKnot;
    return { parameter: parameters[before + DEVIATIONS_AT_A_KNOT], other: parameters[before], value, sigma };
  });
}

/**
 * The priors matter only where the spots say little. `freedoms` are each crystal's `metricFreedoms`, and `isStill` says that all
 * the spots lie on one frame.
 */
export function parametersOf(model: Model, freedoms: readonly Mat3[][], isStill: boolean): Parameters {
  const list = new PriorList();
  const crystals = freedoms.map((own) => range(3 + own.length).map(() => list.add(0, PRIOR.step)));
  const detectors: number[][] = [];
  const beams: number[] = [];
  for (const { detector, beam } of model.parts) {
    detectors[detector] ??= addDetector(list, model, detector, isStill);
    beams[beam] ??= list.addAngle(model.beams[beam], PRIOR.beamTilt);
  }
  const scans = model.deviations.map((deviations) => addScan(list, deviations));

  return {
    count: list.priors.length,
    priors: [...list.priors, ...model.deviations.flatMap((deviations, s) => smoothness(deviations, scans[s]))],
    affecting(sweep) {
      const { crystal, detector, beam } = model.parts[sweep];
      const knots = range(scans[sweep].length / DEVIATIONS_AT_A_KNOT);
      return {
        shared: [...crystals[crystal], ...detectors[detector], beams[beam]].sort((a, b) => a - b),
        knots: knots.map((k) => scans[sweep].slice(k * DEVIATIONS_AT_A_KNOT, (k + 1) * DEVIATIONS_AT_A_KNOT)),
      };
    },
    shifted(shifts) {
      const plus = (values: readonly number[], parameters: readonly number[]): number[] =>
        values.map((value, i) => value + shifts[parameters[i]]);
      const stepOf = (crystal: number): number[] => crystals[crystal].map((parameter) => shifts[parameter]);
      return {
        ...model,
        crystals: model.crystals.map((crystal, i) => stepped(crystal, freedoms[i], stepOf(i))),
        detectors: model.detectors.map((block, i) => plus(block, detectors[i])),
        beams: plus(model.beams, beams),
        deviations: model.deviations.map((block, s) => plus(block, scans[s])),
      };
    },
  };
}
