// Scaling and rejection make no signal, and spoil no good file.
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { merge } from '#dist/index.js';
import { dataPath, describeWithData } from '../../support/data.js';
import { makeObservations, stream } from '../../support/observations.js';
import { inMemory, mean, mergeOf, ON_WASM } from './support.js';

const CRYSTAL = { spaceGroup: 'P212121', cell: [30, 36, 44, 90, 90, 90], frames: 120 };
const lostShare = ({ rows }) => (rows.discordant + rows.beyondWilson + rows.onBadFrames + rows.faded) / rows.given;

/** Each gives a row's intensity and σ, which have nothing to do with its index. */
const NOISES = {
  Gaussian: ({ normal }) => [8 * normal(), 8],
  'cut off at zero, with errors too large': ({ normal }) => [Math.max(0, 8 * normal()), 24],
  'with long tails': ({ normal }) => [(14 * normal()) / Math.hypot(normal(), normal(), normal()), 8],
  'of scattered spikes': ({ normal, uniform }) => [uniform() < 0.3 ? -50 * Math.log(uniform()) : normal(), 1],
  'of shuffled intensities': ({ uniform }, { intensity, sigma }) => {
    const row = Math.floor(uniform() * intensity.length);
    return [intensity[row], sigma[row]];
  },
};

test.each(Object.keys(NOISES))('noise %s stays noise, and fails', async (kind) => {
  const observations = await makeObservations(CRYSTAL);
  const random = stream(11);
  const rows = Array.from(observations.intensity, () => NOISES[kind](random, observations));
  const noise = { ...observations, intensity: rows.map((row) => row[0]), sigma: rows.map((row) => row[1]) };
  // With --d-min no limit hides the outer shells.
  const { result, failure, summary, files } = await mergeOf(noise, { spaceGroup: 'P212121', dMin: 2.5 });
  expect(failure).toMatch(/the data are noise/);
  expect(summary.split('\n').at(-1)).toMatch(/^Verdict: Do not use/);
  expect(files).toHaveProperty(['merged.mtz']);
  expect(Math.abs(result.overall.ccHalf)).toBeLessThan(5 / Math.sqrt(result.overall.repeated));
  expect(lostShare(result)).toBeLessThan(0.005);
});

test('a group with too many rotations fails, and the true one is sound', async () => {
  const observations = await makeObservations({ ...CRYSTAL, spaceGroup: 'P4', cell: [36, 36, 44, 90, 90, 90] });
  expect((await mergeOf(observations, { spaceGroup: 'P422' })).failure).toMatch(/merges unrelated reflections/);
  const { failure, summary, files } = await mergeOf(observations);
  expect(failure).toBeUndefined();
  const [, verdict] = /Verdict: (The data merge soundly in P 4 .*)$/.exec(summary);
  expect(new TextDecoder().decode(files['report.html'])).toContain(verdict);
});

test('intensities that are on one scale are left as they are', async () => {
  const { result } = await mergeOf(await makeObservations(CRYSTAL));
  expect(new Set(result.frames.map(({ scale }) => scale))).toEqual(new Set([1]));
});

test('a crystal that dies keeps the resolution of its first frames', async () => {
  const effect = ({ z, inverseDSquared }) => Math.exp((-z * inverseDSquared) / 2);
  const { result, failure } = await mergeOf(await makeObservations({ ...CRYSTAL, strength: 300, effect }));
  expect(failure).toBeUndefined();
  expect(result.frames.at(-1).b).toBeGreaterThan(100);
  expect(result.overall.dMin).toBeCloseTo(2.5, 1);
  expect(result.shells.at(-1).ccHalf).toBeGreaterThan(0.5);
});

test('a copy of a file, a part of it and a wild index are refused by name', async () => {
  const { files } = await mergeOf(await makeObservations({ ...CRYSTAL, frames: 30 }), { formats: ['xds', 'unmerged'] });
  const lines = new TextDecoder().decode(files['XDS_ASCII.HKL']).split('\n');
  const fileOf = (list) => new TextEncoder().encode(list.join('\n'));
  const disk = inMemory({
    'a.mtz': files['unmerged.mtz'],
    'copy.mtz.gz': gzipSync(files['unmerged.mtz']),
    'a.hkl': fileOf(lines),
    'part.hkl': fileOf(lines.filter((line, i) => line.startsWith('!') || i % 3 === 0)),
    'wild.hkl': fileOf(lines.map((line, i) => (i === 100 ? `   999     1     2${line.slice(18)}` : line))),
  });
  for (const [unmerged, message] of [
    [['a.mtz', 'a.mtz'], /a.mtz: is given twice/],
    [['a.mtz', 'copy.mtz.gz'], /copy.mtz.gz: repeats observations of a.mtz/],
    [['a.hkl', 'part.hkl'], /part.hkl: repeats observations of a.hkl/],
    [['wild.hkl'], /wild.hkl: the index 999 1 2 lies far beyond/],
  ])
    await expect(merge({ ...disk, unmerged })).rejects.toMatchObject({
      name: 'InputError',
      message: expect.stringMatching(message),
    });
  expect(lines.filter((line) => /^!(BEAM_DIVERGENCE|REFLECTING_RANGE)_E\.S\.D\.= +[\d.]+$/.test(line))).toHaveLength(2);
});

describeWithData('small molecules that AIMLESS has scaled, with no negative intensities', () => {
  const fileOf = (number) => ({
    ...ON_WASM,
    unmerged: [dataPath(`diffraction/unmerged_small_molecules/scaled_${number}.mtz.gz`)],
    formats: [],
  });

  test.each([1, 2])('file %i comes out no worse than it went in', async (number) => {
    const asStored = (await merge({ ...fileOf(number), scaling: false, rejection: false })).result;
    const { result, failure } = await merge(fileOf(number));
    expect(failure).toBeUndefined();
    expect(result.overall.ccHalf).toBeGreaterThan(asStored.overall.ccHalf - 0.002);
    expect(result.overall.dMin).toBeGreaterThan(0.85);
    expect(result.overall.dMin).toBeLessThan(1.03 * asStored.overall.dMin);
    expect(result.frames.filter(({ used }) => !used)).toEqual([]);
    expect(result.wilsonB).toBeGreaterThan(0);

    const { shells } = (await merge({ ...fileOf(number), ccHalfLimit: 0 })).result;
    const beyond = shells.filter(({ dMax, repeated }) => dMax < 0.85 && repeated > 50);
    // Noise with a positive mean is anticorrelated where equivalents get different scales, so only one side is tested.
    expect(mean(beyond.map(({ ccHalf }) => ccHalf))).toBeLessThan(0.05);
  });
});

test.each(['Pnma', 'P212121'])('an imposed %s fails where what it forbids is there', async (spaceGroup) => {
  const observations = await makeObservations({ ...CRYSTAL, spaceGroup: 'P222', frames: 180 });
  expect((await mergeOf(observations, { spaceGroup })).failure).toMatch(/forbids are clearly there/);
});

test('frames of unrelated intensities are left out', async () => {
  const observations = await makeObservations(CRYSTAL);
  const { uniform } = stream(5);
  const { intensity } = observations;
  const shuffled = observations.intensity.map((value, row) =>
    observations.z[row] < 108 ? value : intensity[Math.floor(uniform() * intensity.length)],
  );
  const { result } = await mergeOf({ ...observations, intensity: shuffled }, { spaceGroup: 'P212121' });
  const unused = result.frames.flatMap(({ used }, frame) => (used ? [] : frame));
  expect(unused.length).toBeGreaterThanOrEqual(9);
  expect(Math.min(...unused)).toBeGreaterThanOrEqual(107);
});
