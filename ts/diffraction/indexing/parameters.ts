// The model's blocks as one vector of parameters, and what is believed of each beforehand.
import { range, square, sum } from '../../numeric/linalg.js';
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
  /** From a scan's start to its end. Radiation damage swells the edges of a cell by up to a per cent. */
  swelling: 0.01,
  /** A sweep with one knot shares the cell of the others. */
  strainIfRigid: 1e-5,
};

/**
 * Headers are mostly right and crystals mostly still, but either can be far off. So the priors on angles and strains have
 * long tails, as Student's distribution has: they widen once the spots have pulled the parameter away.
 */
const longTailed = (value: number, sigma: number): number => Math.sqrt(square(sigma) + square(value / 2));

const isTurn = (deviation: number): boolean => deviation % DEVIATIONS_AT_A_KNOT < 3;

const isStretch = (deviation: number): boolean => [3, 4, 5].includes(deviation % DEVIATIONS_AT_A_KNOT);

/** The deviations of a cell that swells evenly in all directions and all along a scan, by a strain of 1 from end to end. */
function unitSwelling(deviations: ScanBlock): number[] {
  const spans = deviations.length / DEVIATIONS_AT_A_KNOT - 1;
  return deviations.map((_, i) => (spans > 0 && isStretch(i) ? Math.floor(i / DEVIATIONS_AT_A_KNOT) / spans - 0.5 : 0));
}

/**
 * Parts a scan's deviations into the even swelling that fits them best, and the rest. Dose swells a cell steadily, and priors on
 * each knot would add up to a strong one against that.
 */
function withoutSwelling(deviations: ScanBlock): { swelling: number; unit: number[]; rest: ScanBlock } {
  const unit = unitSwelling(deviations);
  const swelling = sum(unit.map((share, i) => share * deviations[i])) / sum(unit.map(square)) || 0;
  return { swelling, unit, rest: deviations.map((value, i) => value - swelling * unit[i]) };
}

/** Numbers the parameters as they are added. A parameter's first prior has its own number. */
class PriorList {
  readonly priors: Prior[] = [];

  add(value: number, sigma: number): number {
    const parameter = this.priors.length;
    this.priors.push({ parameter, value, sigma });
    return parameter;
  }

  addLongTailed(value: number, sigma: number): number {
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
    list.addLongTailed(aboutFast, PRIOR.detectorTilt),
    list.addLongTailed(aboutSlow, PRIOR.detectorTilt),
    list.addLongTailed(aboutBeam, isStill ? PRIOR.turnAboutBeamIfStill : PRIOR.turnAboutBeam),
  ];
}

function addScan(list: PriorList, deviations: ScanBlock): number[] {
  const isRigid = deviations.length === DEVIATIONS_AT_A_KNOT;
  return deviations.map((value, i) => {
    if (isTurn(i)) return list.addLongTailed(value, PRIOR.turn);
    return isRigid ? list.add(value, PRIOR.strainIfRigid) : list.addLongTailed(value, PRIOR.strain);
  });
}

/** A crystal changes little from one knot to the next. */
function smoothness(deviations: ScanBlock, parameters: readonly number[]): Prior[] {
  return deviations.slice(DEVIATIONS_AT_A_KNOT).map((deviation, before) => {
    const value = deviation - deviations[before];
    const sigma = longTailed(value, isTurn(before) ? PRIOR.turnPerKnot : PRIOR.strainPerKnot);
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
    beams[beam] ??= list.addLongTailed(model.beams[beam], PRIOR.beamTilt);
  }
  const parted = model.deviations.map(withoutSwelling);
  const swellings = parted.map(({ swelling, unit }) =>
    unit.some(Boolean) ? [list.add(swelling, PRIOR.swelling)] : [],
  );
  const scans = parted.map(({ rest }) => addScan(list, rest));

  return {
    count: list.priors.length,
    priors: [...list.priors, ...parted.flatMap(({ rest }, s) => smoothness(rest, scans[s]))],
    affecting(sweep) {
      const { crystal, detector, beam } = model.parts[sweep];
      const knots = range(scans[sweep].length / DEVIATIONS_AT_A_KNOT);
      return {
        shared: [...crystals[crystal], ...detectors[detector], beams[beam], ...swellings[sweep]].sort((a, b) => a - b),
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
        deviations: model.deviations.map((block, s) => {
          const swelling = sum(swellings[s].map((parameter) => shifts[parameter]));
          return block.map((value, i) => value + shifts[scans[s][i]] + swelling * parted[s].unit[i]);
        }),
      };
    },
  };
}
