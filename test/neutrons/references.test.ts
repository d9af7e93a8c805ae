import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { nodeFileSystem } from '#dist/base/node-files.js';
import { trace } from '#dist/index.js';
import { openMcpl, readRays } from '#dist/neutrons/mcpl.js';
import { readAssembly } from '#dist/neutrons/mcvine/assembly.js';
import { dataPath, describeWithData, readReference, readTable } from '../support/data.js';
import { binsOf, chiSquareOf, referenceBinsOf, totalOf, zOf } from '../support/monitors.js';
import { crossingOf, expectNear, pencil, traced, tracedVolume } from './support.js';

const path = (...parts) => dataPath('neutrons', ...parts);

function expectMcStas(name, files) {
  for (const [monitor, { I, err, axes, files: tables }] of Object.entries(readReference('neutrons', name).monitors)) {
    const ours = binsOf(files[`${monitor}.dat`]);
    expect(Math.abs(zOf(totalOf(ours), [I, err])), monitor).toBeLessThan(4);
    const { chi2, bins } = chiSquareOf(ours, referenceBinsOf(readFileSync(path(name, tables[0]), 'utf8'), axes));
    expect(bins, monitor).toBeGreaterThan(9);
    expect(chi2, monitor).toBeLessThan(1.5);
  }
}

const narrowBeam = (band) => [
  'Source_simple',
  0,
  { xwidth: 0.01, yheight: 0.01, dist: 1, focus_xw: 0.008, focus_yh: 0.008, ...band },
];
const assembly = (name, z, more = {}) => ['Sample_assembly', z, { filename: path('mcvine_samples', name), ...more }];

describeWithData("McStas's references", () => {
  test.each([
    ['guide', 2e6],
    ['tof_disk', 5e6],
    ['tof_fermi', 4e6],
    ['sphere_single', 1e6],
    ['sphere_multiple', 2e6],
    ['hollow_cylinder', 2e6],
    ['powder_al', 3e6],
    ['beam_mcpl', 1e5],
  ])('%s agrees, from its .instr file', async (name, rays) => {
    expectMcStas(
      name,
      (await trace({ instrument: path(name, `${name}.instr`), rays, backend: 'wasm', threads: 2 })).files,
    );
  });

  test("McStas's MCPL file gives the monitor that McStas had behind it", async () => {
    const { I, err, N } = readReference('neutrons', 'beam_mcpl').monitors.wavelength;
    const monitor = ['L_monitor', 0.49, { xwidth: 0.5, yheight: 0.5, Lmin: 0, Lmax: 20 }];
    const { last } = await traced([['MCPL_input', 0, { filename: path('beam_mcpl', 'guide_exit.mcpl') }], monitor], {
      rays: undefined,
    });
    expect(last.count).toBe(N);
    expect(last.intensity / I).toBeCloseTo(1, 6);
    expect(last.error / err).toBeCloseTo(1, 4);
  });

  test.each(['example.mcpl', 'miscphys.mcpl.gz'])('%s gives its neutrons and their weight', async (name) => {
    const reference = readReference('neutrons', 'mcpl_files')[name];
    const file = await openMcpl(nodeFileSystem, path('mcpl_files', name));
    expect(file).toMatchObject({
      particles: reference.particles,
      headerBytes: reference.header_bytes,
      program: reference.source,
    });
    const { last } = await traced([
      ['MCPL_input', 0, { filename: path('mcpl_files', name) }],
      ['PSD_monitor_4PI', 0, { radius: 5 }],
    ]);
    expect(last.count).toBe(reference.count_by_pdg[2112]);
    expect(last.intensity / reference.neutron_sum_weight).toBeCloseTo(1, 8);
    for (const [i, { pdg, direction }] of reference.first.entries()) {
      const velocity = [...(await readRays(file, i, 1)).subarray(3, 6)];
      if (pdg === 2112)
        velocity.forEach((part, k) => expect(part / Math.hypot(...velocity)).toBeCloseTo(direction[k], 6));
    }
  });
});

describeWithData("MCViNE's assemblies", () => {
  test('each loads and runs, and has its volume and its test points', async () => {
    const names = readdirSync(path('mcvine_samples')).filter((name) => !name.endsWith('.txt'));
    expect(names).toHaveLength(11);
    for (const name of names) {
      const reference = readReference('neutrons', 'mcvine_samples', name);
      const [{ shape }] = await readAssembly(nodeFileSystem, path('mcvine_samples', name));
      const reach = { Ni_SQE: 0.001, Al_powder: 0.004, UN: 0.01, isotropic_sphere: 0.011 }[name] ?? 0.056;
      const lines = [
        pencil(2 * reach, { E0: 70 }),
        assembly(name, 1, { multiple_scattering: 1, direct_beam: 0 }),
        ['PSD_monitor_4PI', 1, { radius: 0.5 }, { when: 'vx*vx > 1' }],
      ];
      expect((await traced(lines, { rays: 2e4 })).last.intensity, name).toBeGreaterThan(0);
      if (reference.volume_cm3) expectNear(await tracedVolume(shape, reach), reference.volume_cm3);
      const isIn = (point) => crossingOf(shape, point, [0.3, 0.5, 0.8]).isIn(0);
      for (const point of reference.inside_m ?? []) expect(isIn(point), `${name} ${point}`).toBe(true);
      for (const point of reference.outside_m ?? []) expect(isIn(point), `${name} ${point}`).toBe(false);
      for (const [x, y, z] of reference.on_surface_m ?? [])
        expect([isIn([x, y + 1e-9, z]), isIn([x, y - 1e-9, z])]).toEqual([true, false]);
    }
  });

  test('the laid cylinder and the collimator lie where they should', async () => {
    const [[cylinder], [collimator]] = await Promise.all(
      ['cylinder_along_beam', 'collimator'].map((name) => readAssembly(nodeFileSystem, path('mcvine_samples', name))),
    );
    expect(crossingOf(cylinder.shape, [0.02, 0.03, 0], [0, 0, 1]).length).toBeCloseTo(0.01, 12);
    expect(crossingOf(cylinder.shape, [0, 0, 0], [0, 1, 0]).length).toBeCloseTo(0.08, 12);
    const outward = (degrees, y = 0) =>
      crossingOf(
        collimator.shape,
        [0, y, 0],
        [Math.sin((degrees * Math.PI) / 180), 0, Math.cos((degrees * Math.PI) / 180)],
      );
    for (let channel = 20; channel <= 170; channel += 15) {
      expect(outward(channel).length).toBeCloseTo(0, 12);
      expect(outward(channel + 7.5).length).toBeCloseTo(0.03, 12);
    }
    expect([outward(95, 0.02).isIn(0.04), outward(95, 0.02).isIn(-0.04)]).toEqual([true, false]);
  });

  test('the isotropic sphere and tube are those of McStas', async () => {
    const sphere = ['PSD_monitor_4PI', 1, { radius: 3, nx: 30, ny: 30 }, { name: 'sphere' }];
    expectMcStas(
      'sphere_single',
      (
        await traced([narrowBeam({ lambda0: 10, dlambda: 9.5 }), assembly('isotropic_sphere', 1), sphere], {
          rays: 1e6,
        })
      ).files,
    );
    const tube = [
      narrowBeam({ lambda0: 1.8, dlambda: 0.001, flux: 1e10 }),
      assembly('isotropic_hollowcylinder', 2, { multiple_scattering: 1 }),
      ['PSD_monitor_4PI', 2, { nx: 35, ny: 19, restore_neutron: 1 }, { name: 'sphere' }],
      [
        'TOF_monitor',
        1.9,
        { xwidth: 0.2, yheight: 0.2, tmin: 930, tmax: 1030, nt: 100 },
        { name: 'back_plate', rotated: [0, 180, 0] },
      ],
    ];
    expectMcStas('hollow_cylinder', (await traced(tube, { rays: 1e6 })).files);
  });

  test.each([
    ['single', 'iqe_single.csv', 0],
    ['orders_1_to_5', 'iqe_orders_1_to_5.csv', 1],
  ])('uranium nitride has its lines every 50 meV: %s', async (key, table, multiple_scattering) => {
    const reference = readReference('neutrons', 'mcvine_samples', 'UN')[key];
    const monitor = { Ei: 500, Qmax: 32, nQ: 32, Emin: -25, Emax: 375, nE: 8, normalise: 0 };
    const { monitors, bins } = await traced(
      [
        narrowBeam({ E0: 500, dE: 5 }),
        ['Monitor', 1, { restore_neutron: 1 }],
        assembly('UN', 1.1, { multiple_scattering, direct_beam: 0 }),
        ['IQE_monitor', 1.1, monitor],
        ['IQE_monitor', 1.1, { ...monitor, nQ: 1, nE: 40 }],
      ],
      { rays: 1e6 },
    );
    const map = bins('c3').map(([I, err, N]) => [I / monitors.c1.intensity, err / monitors.c1.intensity, N]);
    reference.line_I.forEach((I, line) =>
      expect(Math.abs(zOf(totalOf(map.slice(32 * line, 32 * line + 32)), [I, reference.line_err[line]]))).toBeLessThan(
        4,
      ),
    );
    expect(bins('c4').flatMap(([I], i) => (I > 0 ? [10 * i - 20] : []))).toEqual([0, 50, 100, 150, 200, 250, 300, 350]);
    const theirs = map.map(() => [0, 0, 0]);
    for (const { Q, E, I, err } of readTable('neutrons', 'mcvine_samples', 'UN', table))
      theirs[32 * (E / 50) + Q - 0.5] = [I, err, 100];
    expect(chiSquareOf(map, theirs).chi2).toBeLessThan(1.5);
    // At 200 meV, one scattering gives next to nothing below 6/Å; several fill it in.
    const share = totalOf(map.slice(128, 134))[0] / reference.line_I[4];
    if (multiple_scattering) expect(share).toBeGreaterThan(0.005);
    else expect(share).toBeLessThan(1e-4);
  });

  const qe = async (name, monitor) =>
    traced([pencil(1e-4, { E0: 70 }), assembly(name, 1), ['IQE_monitor', 1, { Ei: 70, ...monitor }]]);

  test('constant Q and E, and E(Q), scatter where they should', async () => {
    const fixed = await qe('Al_constant_QE', {
      Qmin: 2.999999,
      Qmax: 3.000001,
      nQ: 1,
      Emin: 29.99999,
      Emax: 30.00001,
      nE: 1,
    });
    expect(fixed.last.count).toBe(2e5);
    const { bins, last } = await qe('Al_E_Q', { Qmax: 12, nQ: 240, Emin: 0, Emax: 60, nE: 120 });
    expect(last.count).toBeGreaterThan(1e5);
    for (const [i, [, , count]] of bins('c2').entries()) {
      const [Q, E] = [((i % 240) + 0.5) / 20, (Math.floor(i / 240) + 0.5) / 2];
      if (count > 0) expect(Q < 10 && Math.abs(30 + 20 * Math.sin(Q) - E) < 0.76).toBe(true);
    }
  });

  test('the powder has the rings of aluminium', async () => {
    const { bins } = await qe('Al_powder', { Qmax: 6.5, nQ: 650, Emin: -1e-6, Emax: 1e-6, nE: 1 });
    const rings = [3, 4, 8, 11, 12, 16].map((squares) => Math.floor((200 * Math.PI * Math.sqrt(squares)) / 4.04932));
    expect(bins('c2').flatMap(([I], i) => (I > 0 ? [i] : []))).toEqual(rings);
  });

  test("nickel's table comes back from a thin sample", async () => {
    const { bins } = await qe('Ni_SQE', { Qmin: 3, Qmax: 8, nQ: 5, Emin: -20, Emax: 30, nE: 5, normalise: 0 });
    const table = readFileSync(path('mcvine_samples', 'Ni_SQE', 'sqe.csv'), 'utf8')
      .trim()
      .split('\n')
      .map((row) => row.split(',').map(Number));
    const [scattering, absorption] = [(400 * 18.5) / 3.52 ** 3, ((400 * 4.49) / 3.52 ** 3) * Math.sqrt(25.3 / 70)];
    bins('c2').forEach(([intensity, error], bin) => {
      let sum = 0;
      for (let i = 30 + 10 * (bin % 5), rows = 0; rows < 10; rows++, i++)
        for (let j = 30 + 10 * Math.floor(bin / 5), columns = 0; columns < 10; columns++, j++)
          sum += table[i][j] * (i + 0.5) * 0.01;
      // The way in and the way out are about a millimetre together.
      const expected = (scattering * 0.001 * Math.exp(-(scattering + absorption) * 0.0011) * sum) / ((2 * 70) / 2.0721);
      expect(Math.abs(intensity - expected)).toBeLessThan(4 * error + 0.02 * expected);
    });
  });
});
