// `stills` on frames from an independent simulation, and on real ones.
import { describe, expect, test } from 'vitest';
import { processStills } from '#dist/index.js';
import { dataPath, describeWithData } from '../support/data';
import { rowsOf } from '../support/mtz-rows';
import { photonStills } from '../support/photon-stills';
import { correlation } from '../support/simulated';

const CELL = [40, 40, 52, 90, 90, 90];
const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const closeCell = (cell, expected, share) =>
  cell.forEach((value, i) => expect(Math.abs(value / expected[i] - 1)).toBeLessThan(share));

/** In the better of the two ways to index point group 4. */
async function agreement({ files }, { intensityOf }) {
  const rows = await rowsOf(files['merged.mtz'], ['H', 'K', 'L', 'IMEAN']);
  const ways = [([h, k, l]) => intensityOf(h, k, l), ([h, k, l]) => intensityOf(k, h, -l)];
  return Math.max(
    ...ways.map((truthOf) => {
      const known = rows.filter((row) => truthOf(row) !== undefined);
      return correlation(
        known.map((row) => row[3]),
        known.map(truthOf),
      );
    }),
  );
}

/** The panels and the chunks of a CrystFEL stream, with vectors in CrystFEL's frame. */
function readStream(bytes) {
  const [head, ...chunks] = new TextDecoder().decode(bytes).split('----- Begin chunk -----\n');
  const entry = (key) => new RegExp(`^${key} = (.*)$`, 'm').exec(head)[1];
  const numbers = (text) => text.match(/[-+]?[\d.]+/g).map(Number);
  const pointAt = (fs, ss, panel) => {
    const of = (key) => numbers(entry(`${panel}/${key}`));
    const corner = [...of('corner_x'), ...of('corner_y'), (Number(entry('clen')) + of('coffset')[0]) * entry('res')];
    return corner.map(
      (value, i) => value + (fs - of('min_fs')[0]) * of('fs')[i] + (ss - of('min_ss')[0]) * of('ss')[i],
    );
  };
  const table = (text, before, after) =>
    text
      .split(before)[1]
      .split(after)[0]
      .split('\n')
      .slice(2, -1)
      .map((line) => line.trim().split(/ +/));
  const crystalOf = (text) => ({
    axes: [...'abc'].map((axis) =>
      numbers(new RegExp(`${axis}star = (.*) nm`).exec(text)[1]).map((value) => value / 10),
    ),
    rows: table(text, 'Reflections measured after indexing', 'End of reflections'),
  });
  return {
    head,
    pointAt,
    chunks: chunks.map((text) => ({
      text,
      peaks: table(text, 'Peaks from peak search', 'End of peak list'),
      crystals: text.split('--- Begin crystal\n').slice(1).map(crystalOf),
    })),
  };
}

describe('stills', () => {
  test('give their cell, their point group and the place of a detector that the headers have wrong', async () => {
    const shots = photonStills({
      frames: 30,
      tilt: [3, -2],
      beamError: [2, -3],
      distanceError: 1,
      straySpotsOn: () => 15,
    });
    const run = await processStills(shots.options);
    const { indexed, spaceGroup, cell, runs, partiality } = run.result;
    expect([run.failure, indexed, spaceGroup]).toEqual([undefined, 30, 'P 4']);
    closeCell(cell, CELL, 0.003);
    runs[0].beamCentre.forEach((value) => expect(value).toBeCloseTo(150, 1));
    expect(runs[0].detectorTilt).toBeCloseTo(Math.hypot(3, 2), 1);
    expect(Math.abs(runs[0].distance - 60 * Math.cos((Math.hypot(3, 2) * Math.PI) / 180))).toBeLessThan(0.2);
    expect(partiality.mosaicity).toBeCloseTo(0.1, 1.5);
    expect(await agreement(run, shots)).toBeGreaterThan(0.96);
  });

  test('give the places of a single panel and of a group that are out of place, around a hole for the beam', async () => {
    const misplaced = (panel) => (panel === 5 ? [1.5, -1, 0.8] : [panel >= 12 ? -1 : 0, 0, 0]);
    const { options } = photonStills({ frames: 9, photons: 600, tiles: 4, gap: 14, misplaced });
    const { result } = await processStills({ ...options, cell: CELL, prescan: false, stream: false });
    const [{ panels, spotError }] = result.runs;
    expect(spotError).toBeLessThan(0.22);
    // The whole detector takes up what the panels have in common, so each is compared with its neighbour.
    const against = (panel, other, of) => of(panels[panel]) - of(panels[other]);
    expect(against(5, 6, ({ shift }) => shift[0])).toBeCloseTo(1.5, 0.6);
    expect(against(5, 9, ({ shift }) => shift[1])).toBeCloseTo(-1, 0.6);
    expect(against(5, 6, ({ turn }) => turn[2])).toBeCloseTo(0.8, 0.4);
    expect(against(12, 8, ({ shift }) => shift[0]) - against(8, 4, ({ shift }) => shift[0])).toBeCloseTo(-1, 0.2);
  });

  test('with up to three lattices, on two panels, are all merged and go into a stream', async () => {
    const shots = photonStills({
      frames: 16,
      latticesOn: (frame) => frame % 4,
      group: 422,
      wings: 15,
      tilt: [1, 0],
      jitter: 0.002,
    });
    const run = await processStills({ ...shots.options, cell: [40.3, 40.3, 51.7, 90, 90, 90] });
    const { lattices, frames, spaceGroup } = run.result;
    expect([run.failure, spaceGroup]).toEqual([undefined, 'P 4 2 2']);
    expect(run.result.runs[0].panels).toEqual([]);
    expect(frames.map((frame) => frame.lattices)).toEqual(frames.map((_, i) => (i + 1) % 4));
    expect(new Set(lattices.map(({ batch }) => batch)).size).toBe(shots.crystals.length);
    for (const { frame, axes } of shots.crystals) {
      const cosines = lattices
        .filter((lattice) => lattice.frame === frame)
        .map(({ basis }) => dot(basis.slice(6), axes[2]) / 52 ** 2);
      expect(Math.max(...cosines.map(Math.abs))).toBeCloseTo(1, 1.7);
    }
    expect(await agreement(run, shots)).toBeGreaterThan(0.96);

    // The stream's own geometry takes each reflection's pixel to its lattice point, with the beam along +z.
    const { head, pointAt, chunks } = readStream(run.files['indexed.stream']);
    expect(head).toMatch(/^CrystFEL stream format 2\.3\n/);
    expect(chunks.map(({ peaks, crystals }) => [peaks.length, crystals.length])).toEqual(
      frames.map((frame) => [frame.spots, frame.lattices]),
    );
    expect(chunks[2].text).toContain('Image filename: still_0003.img\nEvent: //\nImage serial number: 3\nhit = 1\n');
    for (const { axes, rows } of chunks[2].crystals) {
      expect(new Set(rows.map((row) => row[9]))).toEqual(new Set(['p0', 'p1']));
      for (const [h, k, l, , , , , fs, ss, panel] of rows) {
        const ray = [0, 1, 2].map((i) => h * axes[0][i] + k * axes[1][i] + l * axes[2][i] + Number(i === 2));
        const point = pointAt(fs, ss, panel);
        for (const i of [0, 1]) expect((ray[i] / ray[2]) * point[2]).toBeCloseTo(point[i], 0.6);
      }
    }
  });

  test('lose every lattice of an excluded frame, and those beyond the most asked for', async () => {
    const { options } = photonStills({ frames: 3, latticesOn: () => 3 });
    const { result } = await processStills({ ...options, cell: CELL, maxLattices: 2, excludeFrames: ['2'] });
    expect(result.lattices.map(({ frame, batch }) => [frame, batch])).toEqual([
      [1, 1],
      [1, 4],
      [3, 3],
      [3, 6],
    ]);
  });

  test('of one orientation, as in a grid scan, are all indexed the same way, and fail however well they agree', async () => {
    const { options } = photonStills({ frames: 10, mounting: [40, 12, 5], mosaicity: 0.2, photons: 100 });
    const { failure, result } = await processStills({ ...options, cell: CELL, spaceGroup: 'P4' });
    expect(result.overall.ccHalf).toBeGreaterThan(0.9);
    expect(failure).toMatch(/repeat too few orientations/);
    // The other way of indexing reverses c.
    for (const { basis } of result.lattices)
      expect(dot(basis.slice(6), result.lattices[0].basis.slice(6))).toBeGreaterThan(0);
  });

  test('are one run though each states its own wavelength, and are not misled by a dead border', async () => {
    const { options } = photonStills({ frames: 3, jitter: 0.002, isJitterStated: true, glow: 150, photons: 400 });
    const { result } = await processStills({ ...options, cell: CELL, prescan: false, stream: false });
    expect([result.runs.length, result.indexed]).toEqual([1, 3]);
    expect(result.frames[0].indexed / result.frames[0].spots).toBeLessThan(0.2);
  });

  test('of a centred lattice give it', async () => {
    const isPresent = (h, k, l) => (h + k + l) % 2 === 0;
    const { options } = photonStills({ cell: [44, 53, 66], group: 222, isPresent, frames: 14, seed: 2 });
    const { result } = await processStills({ ...options, prescan: false, stream: false });
    expect([result.lattice, result.indexed]).toEqual(['oI', 14]);
    for (const { cell } of [result, ...result.lattices]) closeCell(cell, [44, 53, 66, 90, 90, 90], 0.01);
  });

  test.each([65, 26])('are refused, with their own cell, if c is given as %d', async (c) => {
    const { options } = photonStills({ frames: 4 });
    await expect(processStills({ ...options, cell: [40, 40, c, 90, 90, 90], prescan: false })).rejects.toThrow(
      /no still is indexed.*lattice tP with the cell (39\.\d|40(\.\d)?),.*,(51\.\d|52(\.\d)?),90,90,90/,
    );
  });

  test('fail, with their own cell, if a multiple of it is given, but not for a pseudo-translation', async () => {
    const cell = [80, 40, 156, 90, 90, 90];
    expect((await processStills({ ...photonStills({ frames: 2 }).options, cell })).failure).toMatch(
      /multiple of the true one.*lattice tP with the cell (39\.\d|40(\.\d)?),.*,(51\.\d|52(\.\d)?),90,90,90/,
    );
    const { options } = photonStills({ frames: 4, strength: (h, k, l) => (l % 2 ? 0.03 : 1) });
    expect((await processStills({ ...options, cell: CELL })).failure).toBeUndefined();
  });

  test('place panels by the stills of all blocks, and follow a beam that moves', async () => {
    // The first block's stills do not reach the panels that are out of place, and the third's are lost without a new beam centre.
    const { options } = photonStills({
      frames: 521,
      latticesOn: (frame) => Number([17, 8, 9][(frame - 1) >> 8] > (frame - 1) % 256),
      dMinOn: (frame) => (frame > 256 ? 0 : 3.7),
      photons: 300,
      driftOn: (frame) => (frame > 512 ? [3, -2] : [0, 0]),
      tiles: 6,
      misplaced: (panel) => (panel < 6 ? [1, 0, 0] : [0, 0, 0]),
    });
    const stages = new Set();
    const onProgress = ({ stage }) => stages.add(stage);
    const { result, files } = await processStills({ ...options, cell: CELL, prescan: false, onProgress });
    expect(stages).toContain('stills, with the geometry of all');
    const [{ panels, moves }] = result.runs;
    expect(panels[2].shift[0] - panels[8].shift[0]).toBeCloseTo(1, 0.3);
    expect([result.indexed, moves.map(({ frames }) => frames)]).toEqual([result.hits, [[513, 521]]]);
    moves[0].beamCentre.forEach((value, i) => expect(value).toBeCloseTo([153, 148][i], 0.5));
    // CrystFEL's x is opposite to fast, and its y to slow.
    const shift = /det_shift x = (\S+) y = (\S+) mm/.exec(readStream(files['indexed.stream']).chunks[515].text);
    [3, -2].forEach((pixels, i) => expect(shift[i + 1] / 0.172).toBeCloseTo(pixels, 0.5));
  });

  test('that are few among hits of random spots are found, and none of those', async () => {
    const isCrystal = (frame) => frame % 8 === 0;
    const { options } = photonStills({
      frames: 24,
      latticesOn: (frame) => Number(isCrystal(frame)),
      straySpotsOn: (frame) => (isCrystal(frame) ? 0 : 100),
    });
    const { result } = await processStills({ ...options, cell: CELL, prescan: false });
    expect([result.hits, result.lattices.map(({ frame }) => frame)]).toEqual([24, [8, 16, 24]]);
  });

  test('whose spots are random are not indexed', async () => {
    const shots = photonStills({ frames: 2, latticesOn: () => 0, straySpotsOn: () => 80 });
    const options = { ...shots.options, prescan: false };
    await expect(processStills(options)).rejects.toThrow(/no still is indexed: no lattice fits/);
    await expect(processStills({ ...options, cell: CELL })).rejects.toThrow(/no still is indexed: the cell fits none/);
  });
});

describeWithData('real stills', () => {
  test('two of thaumatin give its cell', async () => {
    const { result, failure } = await processStills({
      images: [dataPath('diffraction/stills_thaumatin/images')],
      dMin: 2.5,
      prescan: false,
      stream: false,
    });
    expect([failure, result.lattice]).toEqual([undefined, 'tP']);
    closeCell(result.cell, [57.8, 57.8, 150, 90, 90, 90], 0.01);
    for (const { spots, indexed } of result.frames) expect(indexed / spots).toBeGreaterThan(0.8);
  });
});
