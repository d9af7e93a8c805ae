// `isobit simulate sweep`: frames of a crystal with random, Wilson-distributed intensities, and the truth behind them.
import { latticeOf } from '../../crystal/space-group.js';
import { basisOfCell } from '../../crystal/unit-cell.js';
import type { Analysis, AnalysisContext } from '../../job/analysis.js';
import type { RunOptions } from '../../job/options.js';
import { type Run, runAnalysis } from '../../job/run-analysis.js';
import { range } from '../../numeric/linalg.js';
import { cos, exp, sin } from '../../numeric/math.js';
import { Random } from '../../numeric/random.js';
import { DEGREE, inverse, multiply, norm, rotation, row, unit } from '../../numeric/vec3.js';
import type { Runtime } from '../../runtime/runtime.js';
import type { Experiment } from '../experiment.js';
import { framesPerBatch } from '../images/frames.js';
import { detectorDistance, withBeamCentre } from '../images/placement.js';
import { frameWriter } from '../images/writer.js';
import { SHELLS, layoutEngine, predictRotationEngine, predictStillsEngine } from '../integration/engines.js';
import type { Block } from '../integration/integrator.js';
import type { SimulatedSweep } from '../result-schemas.js';
import { detectorResolution, modelParams, mountedKnots } from '../sweep-model.js';
import { crystalOf, randomRotation, trueIntensities } from './crystal.js';
import { intensitiesEngine, photonsEngine, renderEngine, scatterEngine } from './engines.js';
import { type Settings, detectorFlaws, simulatedGeometry, trueBeamCentre } from './instrument.js';
import { SIMULATION_DEFAULTS, type SimulationOptions, SIMULATE_SWEEP_COMMAND } from './options.js';

/** Frames are predicted this many at a time, which bounds the memory. */
const BLOCK_FRAMES = 256;
const REACH = 4.5;

async function predict(
  runtime: Runtime,
  sweep: Experiment,
  settings: Settings,
  first: number,
  end: number,
): Promise<Block['predicted']> {
  const { geometry, crystal } = sweep;
  // A crystal of 1 µm gives the lattice points a size.
  const common = {
    model: modelParams(geometry),
    dMin: detectorResolution(geometry),
    rocking: { spread: settings.mosaicity * DEGREE, radius: 5e-5 },
    reach: REACH,
  };
  if (settings.oscillation !== 0)
    return runtime.call(
      predictRotationEngine,
      { ...common, first, end, minZeta: 0.02, follow: [0, 1] },
      { knots: mountedKnots(sweep) },
    );
  const inputs = {
    orientations: Float64Array.from(crystal.knots.slice(first, end).flat()),
    frames: Int32Array.from(range(end - first), (i) => first + i),
  };
  return runtime.call(predictStillsEngine, common, inputs);
}

async function simulate(settings: Settings, context: AnalysisContext): Promise<SimulatedSweep> {
  const { runtime, seed } = context;
  const random = new Random(seed);
  const crystal = await crystalOf(settings, seed);
  const geometry = simulatedGeometry(settings, norm(row(crystal.primitive, 2)));
  const {
    frames,
    oscillation,
    size: [width, height],
  } = settings;
  const turns = range(oscillation === 0 ? frames : 1).map(() => randomRotation(random));
  const slipped =
    settings.slip > 0 && oscillation !== 0
      ? [multiply(rotation(unit([1, 2, 2]), settings.slip * DEGREE), turns[0])]
      : [];
  const sweep = {
    geometry,
    crystal: { knots: [...turns, ...slipped].map((turn) => multiply(turn, inverse(crystal.primitive))) },
  };
  const dMin = detectorResolution(geometry);

  // The illuminated volume changes as the crystal turns, and the beam flickers.
  const scales = range(frames).map(
    (n) => (1 + 0.15 * sin(2 * n * oscillation * DEGREE + 1)) * exp(settings.flicker * random.normal()),
  );
  const bFactors = range(frames).map((n) => (settings.decay * (n + 0.5)) / frames);
  const halfway = oscillation === 0 ? 1 / (2 * dMin) : settings.wavelength / (2 * dMin);
  const perFrame = {
    scales: Float32Array.from(scales, (value) => value * settings.photons * halfway),
    bFactors: Float32Array.from(bFactors, (value) => value + settings.bFactor),
  };
  // A ray that meets the detector obliquely spreads its spot outwards.
  const obliquity = (shell: number): number =>
    1 / Math.max(0.3, cos(((shell + 0.5) / SHELLS) * (settings.wavelength / dMin)));
  const sizes = {
    maxLength: 1 / dMin,
    across: range(SHELLS).map((shell) => settings.spotSize * obliquity(shell)),
    along: range(SHELLS).map(() => settings.spotSize),
  };

  const model = modelParams(geometry);
  const flaws = detectorFlaws(settings, random);
  using maps = runtime.own({
    ...(await runtime.call(scatterEngine, { model, solvent: 0.5 }, {})),
    sensitivity: await runtime.upload('f32', flaws.sensitivity),
    dark: await runtime.upload('f32', flaws.dark),
  });
  const beamCentre = trueBeamCentre(settings);
  const stated = {
    ...geometry,
    detector: withBeamCentre(
      geometry.detector,
      beamCentre.map((value, i) => value + settings.beamError[i]),
    ),
  };
  const writer = frameWriter(context, settings.format, stated);
  const batch = framesPerBatch(runtime, width * height);
  for (let first = 0; first < frames; first += BLOCK_FRAMES) {
    const end = Math.min(first + BLOCK_FRAMES, frames);
    using predicted = runtime.own(await predict(runtime, sweep, settings, first, end));
    using intensities = await runtime.call(intensitiesEngine, crystal.intensityParams, {
      hkl: predicted.hkl,
      operators: crystal.operators,
    });
    using expected = await runtime.call(photonsEngine, {}, { ...predicted, ...intensities, ...perFrame });
    using layout = await runtime.call(layoutEngine, { width, height, first, end, cap: 0x7fffffff }, predicted);
    for (let frame = first; frame < end; frame += batch) {
      const count = Math.min(batch, end - frame);
      const levels = Float32Array.from(scales.slice(frame, frame + count), (value) => value * settings.background);
      using rendered = await runtime.call(
        renderEngine,
        { model, sizes, first: frame - first, count, frame, seed },
        { ...layout, ...maps, ...expected, levels },
      );
      if (frame === 0) await runtime.checkpoint('expected photons', photonsEngine, expected);
      await writer.add(rendered.pixels);
      context.progress('simulating', frame + count, frames);
    }
  }
  await writer.finish();
  await context.write('true_intensities.csv', await trueIntensities(runtime, crystal, dMin, settings));

  return {
    cell: crystal.cell,
    lattice: latticeOf(crystal.group),
    spaceGroup: crystal.group.name,
    frames,
    dMin,
    distance: detectorDistance(geometry.detector),
    beamCentre,
    mosaicity: settings.mosaicity,
    orientations: turns.map((turn) => multiply(turn, inverse(basisOfCell(crystal.cell)))),
    scales,
    bFactors,
    hotPixels: flaws.hot,
  };
}

const settingsOf = (options: SimulationOptions): Settings => ({
  ...SIMULATION_DEFAULTS,
  ...(options.cell && { spaceGroup: 'P 1' }),
  ...Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined)),
});

export const simulateSweepAnalysis: Analysis<SimulationOptions, SimulatedSweep> = {
  name: 'simulate sweep',
  outputs: () => ['true_intensities.csv', { folder: 'images', pattern: /^frame_(\d+\.cbf|master\.h5|data_\d+\.h5)$/ }],
  options: SIMULATE_SWEEP_COMMAND,
  async estimate(options) {
    const { size, frames } = settingsOf(options);
    return { cpuSeconds: 3e-8 * size[0] * size[1] * frames, deviceBytes: 64 * size[0] * size[1] };
  },
  async run(options, context) {
    const settings = settingsOf(options);
    const result = await simulate(settings, context);
    const kind = settings.oscillation === 0 ? 'stills' : `frames of ${settings.oscillation}°`;
    const cell = result.cell.map((value) => value.toFixed(2)).join(' ');
    return {
      result,
      summary: `${result.frames} ${kind} of ${result.spaceGroup}, cell ${cell}, to ${result.dMin.toFixed(2)} Å, in images/\nThe truth is in result.json and true_intensities.csv.`,
    };
  },
};

/** Writes simulated frames to `images/` under `out`, with the truth beside them. */
export const simulateSweep = (options: SimulationOptions & RunOptions): Promise<Run<SimulatedSweep>> =>
  runAnalysis(simulateSweepAnalysis, options);
