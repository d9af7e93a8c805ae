// Serial stills: the known-cell indexer alone, and the whole command, beside DIALS on the CPU. Jobs: indexer, command.
import { readFileSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { basisOfCell } from '../dist/crystal/unit-cell.js';
import { orientKnownCell } from '../dist/diffraction/indexing/known-cell.js';
import { Random } from '../dist/numeric/random.js';
import { host } from '../dist/job/node-host.js';
import { apply, inverse, multiply, norm, rotation, unit } from '../dist/numeric/vec3.js';
import { best, inputBytes, installed, isobit, scratch, slowestEngines, timed } from './support/measure.js';
import { fastest } from './support/peers.js';
import { backend, clock, onCard, row, runFlags, wanted } from './support/rows.js';
import { LYSOZYME, OPERATIONS, simulateFrames, sweepOf } from './support/sweeps.js';

const cell = basisOfCell([38, 79, 79, 90, 90, 90]);
const random = new Random(1);
const direction = () => unit([random.normal(), random.normal(), random.normal()]);

/** 250 reciprocal vectors, of which a fifth are strays. */
function still() {
  const orientation = multiply(rotation(direction(), random.uniform(0, Math.PI)), inverse(cell));
  const spots = [];
  while (spots.length < 250) {
    const p = apply(
      orientation,
      [20, 40, 40].map(
        (most) =>
          random.integer(2 * most + 1) - most + (spots.length < 200 ? 0.03 * random.normal() : random.uniform()),
      ),
    );
    if (norm(p) < 0.45 && Math.abs(norm([p[0], p[1], p[2] - 1]) - 1) < 0.002) spots.push(p);
  }
  return spots;
}

/** For each still: 2 axes in 18,700 directions against 64 spots, at a product of 5 operations and a rounding of 3. */
const INDEXING = 2 * 18_700 * 64 * 8;

if (wanted('indexer')) {
  const runtime = await host.open(backend, { threads: 1 });
  const distinct = Array.from({ length: 64 }, still);
  const block = [...distinct, ...distinct, ...distinct, ...distinct];
  const times = await fastest(onCard ? 10 : 2, () => orientKnownCell(runtime, cell, block));
  await runtime.close();
  row({
    job: 'Indexing 256 stills of a known cell, 250 spots each',
    holds: times.value.filter(({ indexed }) => indexed >= 195).length > 250,
    seconds: times[clock],
    target: onCard ? { seconds: 256 / 2000 } : undefined,
    work: { f32: 256 * INDEXING, trips: 2 },
  });
}

/** One program, so Python starts once. It finds spots, indexes, refines and integrates, but does not scale or merge. */
function dials(images) {
  const files = readdirSync(images).map((name) => join(images, name));
  const known = [`known_symmetry.unit_cell=${LYSOZYME[1]}`, `known_symmetry.space_group=${LYSOZYME[3]}`];
  const { cpu } = timed(['dials.stills_process', ...files, ...known, 'mp.nproc=1']);
  const { experiment } = JSON.parse(readFileSync(join(scratch, 'idx-0000_integrated.expt'), 'utf8'));
  console.error(`  DIALS integrates ${experiment.length} of ${files.length} stills`);
  return { name: 'DIALS, without merging', seconds: cpu };
}

if (wanted('command')) {
  const sweep = sweepOf(onCard ? 1000 : 40, [1475, 1679], 'cbf', '--oscillation', 0, '--distance', 250);
  const images = simulateFrames(sweep);
  const ours = best(2, () => isobit('stills', 'stills', images, ...LYSOZYME, ...runFlags), clock);
  row({
    job: `\`stills\`: ${sweep.title}`,
    holds: ours.result.frames.filter(({ indexed }) => indexed).length > 0.9 * sweep.frames,
    seconds: ours[clock],
    peer: !onCard && installed('dials.stills_process') ? dials(images) : undefined,
    work: {
      command: true,
      files: inputBytes(ours.run),
      bytes: 8 * sweep.pixels,
      f32: sweep.pixels * (OPERATIONS.decode + OPERATIONS.spots) + sweep.frames * INDEXING,
    },
    note: slowestEngines(ours.run),
  });
}
