import fc from 'fast-check';
import { expect, test } from 'vitest';
import { nodeFileSystem } from '#dist/base/node-files.js';
import { defineLaw, f } from '#dist/index.js';
import { readAssembly } from '#dist/neutrons/mcvine/assembly.js';
import { parsePeaks } from '#dist/neutrons/mcvine/peaks.js';
import { parsePowderFile } from '#dist/neutrons/samples/powder-lines.js';
import { Random } from '#dist/numeric/random.js';
import { apply, rotation, subtract, unit } from '#dist/numeric/vec3.js';
import { chiSquareOf } from '../support/monitors.js';
import { ROOT } from '../support/processes.js';
import { propertySettings } from '../support/properties.js';
import { crossingOf, expectNear, filesOf, pencil, traced, tracedVolume } from './support.js';

const isotropic = (scattering, absorption = 0) => ({ type: 'Isotropic', scattering, absorption });
const slab = (thickness) => ({ kind: 'block', width: 1, height: 1, thickness });
const around = ['PSD_monitor_4PI', 1, { radius: 0.9, nx: 15, ny: 9 }];
const scattered = [...around, { when: 'vx*vx + vy*vy > 1e-6' }];

/** By each shape's inequalities. */
function contains(shape, point) {
  const [x, y, z] = point;
  const [r, depth] = [Math.hypot(x, z), -y / shape.height];
  const within = (scale) => 2 * Math.abs(x) < scale * shape.width && 2 * Math.abs(z) < scale * shape.thickness;
  const inParts = shape.parts?.map((part) => contains(part, point));
  return {
    sphere: () => Math.hypot(x, y, z) < shape.radius,
    cylinder: () => r < shape.radius && Math.abs(depth) < 0.5,
    block: () => within(1) && Math.abs(depth) < 0.5,
    cone: () => depth < 1 && r < shape.radius * depth,
    pyramid: () => depth < 1 && within(depth),
    hollowCylinder: () => r > shape.inRadius && r < shape.outRadius && Math.abs(depth) < 0.5,
    sphereShell: () => Math.hypot(x, y, z) > shape.inRadius && Math.hypot(x, y, z) < shape.outRadius,
    union: () => inParts.some(Boolean),
    intersection: () => inParts.every(Boolean),
    difference: () => inParts[0] && !inParts.slice(1).some(Boolean),
    translation: () => contains(shape.body, subtract(point, shape.vector)),
    rotation: () => contains(shape.body, apply(rotation(unit(shape.axis), (-shape.angle * Math.PI) / 180), point)),
  }[shape.kind]();
}

test('a line is inside any tree of shapes just where its points are', () => {
  const vector = (random, size) => [0, 1, 2].map(() => random.uniform(-size, size));
  function anyShape(random, depth) {
    const size = () => random.uniform(0.6, 2);
    const bodies = ['sphere', 'cylinder', 'block', 'cone', 'pyramid', 'hollowCylinder', 'sphereShell'];
    const kind = depth
      ? ['union', 'intersection', 'difference', 'translation', 'rotation'][random.integer(5)]
      : bodies[random.integer(7)];
    if (!depth)
      return {
        kind,
        radius: size(),
        height: size(),
        width: size(),
        thickness: size(),
        inRadius: 0.5,
        outRadius: size(),
      };
    const parts = [0, 1].map(() => anyShape(random, random.integer(depth)));
    return {
      kind,
      parts,
      body: parts[0],
      vector: vector(random, 0.5),
      axis: vector(random, 1),
      angle: random.uniform(0, 360),
    };
  }
  const property = fc.property(fc.nat(), (seed) => {
    const random = new Random(seed);
    const [shape, start] = [anyShape(random, random.integer(4)), vector(random, 0.8)];
    // Flights along the axes are the ones that divide by zero.
    const direction = vector(random, 1).map((part, i) => ((seed % 7) & (1 << i) ? 0 : part));
    const { isIn } = crossingOf(shape, start, direction);
    for (let time = -3; time < 3; time += 0.11)
      expect(isIn(time)).toBe(
        contains(
          shape,
          start.map((x, i) => x + time * direction[i]),
        ),
      );
  });
  fc.assert(property, propertySettings(15));
});

test('the annular can of the example has the volume of its walls and bottom', async () => {
  const [can, filling] = await readAssembly(nodeFileSystem, `${ROOT}examples/neutrons/can`);
  expectNear(await tracedVolume(can.shape, 0.023), (Math.PI * ((121 - 100 + 64 - 49) * 40 + 121 * 2)) / 1000);
  expect([can, filling].map(({ shape }) => crossingOf(shape, [0, 0, 0], [0, 0, 1]).length.toFixed(12))).toEqual([
    '0.004000000000',
    '0.004000000000',
  ]);
});

test.each([0.001, 0.01, 0.1, 5])(
  '%s m of absorber transmits by the exponential law, at each speed',
  async (thickness) => {
    for (const speed of [2200, 1100]) {
      const lines = [
        pencil(1e-6, { lambda0: (2 * Math.PI * 629.622368) / speed }),
        ['Sample', 3, { scatterers: [{ shape: slab(thickness), law: isotropic(0, 20) }], p_interact: 0.5 }],
        ['Monitor', 6],
      ];
      const { last } = await traced(lines, { rays: 1e4 });
      expect(last.intensity / (last.count / 5e3) / Math.exp((-20 * thickness * 2200) / speed)).toBeCloseTo(1, 8);
    }
  },
);

test('the direct beam falls with scattering and absorption together, through layers and voids', async () => {
  const layer = (z, thickness, law, packing) => ({
    shape: { kind: 'translation', vector: [0, 0, z], body: slab(thickness) },
    law,
    packing,
  });
  const scatterers = [layer(0, 0.004), layer(0, 0.01, isotropic(60, 30)), layer(0.005, 0.02, isotropic(100), 0.5)];
  const { last } = await traced([
    pencil(),
    ['Sample', 1, { scatterers }],
    ['Monitor', 2, { xwidth: 1e-4, yheight: 1e-4 }],
  ]);
  expectNear(last, Math.exp(-(90 * 0.006 + 50 * 0.01)));
});

const TUBE = { kind: 'hollowCylinder', inRadius: 0.005, outRadius: 0.012, height: 0.03 };

test('without absorption, every neutron comes out', async () => {
  const lines = (p_interact) => [
    pencil(0.02),
    ['Sample', 1, { scatterers: [{ shape: TUBE, law: isotropic(400) }], p_interact }],
    around,
  ];
  const { last } = await traced(lines(0));
  expect(last.count).toBe(2e5);
  expect(last.intensity).toBeCloseTo(1, 8);
  expectNear((await traced(lines(0.7))).last, 1);
  expectNear(
    (
      await traced([
        pencil(0.01),
        ['Incoherent', 1, { radius: 0.01, sigma_abs: 0, sigma_inc: 30, p_interact: 0.9 }],
        around,
      ])
    ).last,
    1,
  );
});

test.each([1, 0])('a hollow sample scatters the same when cut in two (order %d)', async (order) => {
  const law = isotropic(120, 30);
  const half = (sign) => ({
    kind: 'intersection',
    parts: [
      TUBE,
      {
        kind: 'rotation',
        axis: [0, 1, 0],
        angle: 40,
        body: { kind: 'translation', vector: [0, 0, sign * 0.05], body: slab(0.1) },
      },
    ],
  });
  const run = (shapes, seed) =>
    traced(
      [
        pencil(0.02),
        ['Sample', 1, { scatterers: shapes.map((shape) => ({ shape, law })), order, p_interact: 0.9 }],
        around,
      ],
      { seed },
    );
  const [whole, halves] = [await run([TUBE], 1), await run([half(1), half(-1)], 2)];
  expectNear(halves.last, whole.last.intensity, whole.last.error);
  expect(chiSquareOf(whole.bins('c2'), halves.bins('c2'))).toMatchObject({
    bins: 135,
    chi2: expect.toSatisfy((chi2) => chi2 < 1.4),
  });
});

/** What a slab that is too thin to attenuate scatters, over its thickness. */
async function strengthOf(law, monitor = scattered, options = {}) {
  const shape = { kind: 'block', width: 1e-5, height: 1e-5, thickness: 1e-7 };
  const { last } = await traced(
    [pencil(1e-6, { E0: 50 }), ['Sample', 1, { scatterers: [{ shape, law }], order: 1, p_interact: 1 }], monitor],
    options,
  );
  return { intensity: last.intensity / 1e-7, error: last.error / 1e-7 };
}
const KI = Math.sqrt(50 / 2.07212);

test('each law scatters the integral of its cross section', async () => {
  // ∫ Q dQ / 2ki² over the Q that can be reached is kf/ki, also where most draws cannot be.
  expectNear(await strengthOf({ type: 'E_Q', scattering: 3, E: '30', Qmax: 40 }), 3 * Math.sqrt(0.4));
  expectNear(await strengthOf({ type: 'E_Q', scattering: 3, E: '30 + 1e-9*Q', Qmax: 40 }), 3 * Math.sqrt(0.4));
  const band = { type: 'SQE', scattering: 3, Qmax: 40, Emin: 0, Emax: 90 };
  expectNear(await strengthOf({ ...band, S: '0.01' }), (0.03 * 2 * 50) / 3);
  expectNear(
    await strengthOf({ ...band, Q_edges: [0, 4, 5], E_edges: [1, 2, 9], table: [0, 0, 0, 0.01] }),
    (0.03 * 7 * 4.5) / (2 * KI * KI),
  );
  const lines = [3, 9, 10].map((q) => ({ q, strength: 20 }));
  const powder = ((400 * Math.PI ** 3 * 20) / (60 * KI) ** 2) * (1 / 3 + 1 / 9);
  expectNear(await strengthOf({ type: 'Powder', volume: 60, lines }), powder);
  expectNear(
    await strengthOf({
      type: 'Composite',
      laws: [{ type: 'Powder', volume: 60, lines }, isotropic(2)],
      weights: [1, 5],
    }),
    powder + 2,
  );
});

test("a program's own law runs, beside a built-in one", async () => {
  const forward = defineLaw({
    type: 'Forward',
    parameters: { strength: { least: 0 } },
    make: ({ strength }) => ({
      scattering: strength,
      absorption: 0,
      scatter: (ray) => ({ cosine: f`2 * sqrt(${ray.uniform()}) - 1` }),
    }),
  });
  const law = { type: 'Composite', laws: [{ type: 'Forward', strength: 4 }, isotropic(2)] };
  expectNear(await strengthOf(law, [...around, { when: 'vz > 0' }], { laws: [forward] }), 4 * 0.75 + 2 * 0.5);
});

test('focusing changes the errors, and not the intensity at the target', async () => {
  const run = (focus) =>
    traced(
      [
        pencil(0.005),
        ['Incoherent', 1, { radius: 0.005, order: 1, ...focus }],
        ['Monitor', 1.3, { xwidth: 0.1, yheight: 0.1 }, { at: [0.3, 0.1, 1.3], rotated: [0, 45, 0] }],
      ],
      { rays: 4e5 },
    );
  const { last: plain } = await run({});
  for (const focus of [{ focus_r: 0.1 }, { focus_xw: 0.15, focus_yh: 0.15 }, { focus_aw: 20, focus_ah: 20 }]) {
    const { last } = await run(focus);
    expectNear(last, plain.intensity, plain.error);
    expect(last.error).toBeLessThan(plain.error / 5);
  }
});

test('a powder list gives the same lines in each of its forms', () => {
  const strengths = ({ lines }) => lines.reduce((sum, { q, strength }) => sum + q * strength, 0);
  const header = '# column_j 4\n# column_d 5\n# column_F2 6\n';
  const laue = ['1 0 0', '-1 0 0', '0 1 0', '0 -1 0'].map((hkl) => `${hkl} 4 2 1.5\r\n`).join('');
  const forms = [
    `${header}1 0 0 4 2 1.5`,
    header + laue,
    '% column_j 1\n% column_q 2\n% column_F 3\n6, 3.14159265358979, 1',
  ];
  for (const text of forms) expect(strengths(parsePowderFile(text, 'a'))).toBeCloseTo(6 * Math.PI, 9);
  const peaks = parsePeaks(
    'from x.y import Peak\npeaks = [\n Peak(q=2, F_squared=1.5, multiplicity=4),\n ]\na = 3\nunitcell_volume = a**3',
    'p',
  );
  expect(peaks).toMatchObject({ lines: [{ q: 2, strength: 6 }], cellVolume: 27 });
  expect(() => parsePowderFile(`${header}1 0 0 4 2 1,5`, 'a')).toThrow('a, line 4: "1,5" is not a number');
  expect(() => parsePeaks('import os', 'p')).toThrow('p, line 1: only Peak');
});

const assemblyOf = (
  shape,
  {
    doctype = '',
    kernel = '<IsotropicKernel absorption_coefficient="1/m" scattering_coefficient="1/cm"/>',
    register = 'position="(0,0,0)" orientation="(0,0,0)"',
    more = {},
  } = {},
) =>
  readAssembly(
    filesOf({
      'in/a.xml': `${doctype}<SampleAssembly>\n<PowderSample name="s"><Shape>${shape}</Shape></PowderSample><LocalGeometer><Register name="s" ${register}/></LocalGeometer></SampleAssembly>`,
      'in/s-scatterer.xml': `<homogeneous_scatterer>${kernel}</homogeneous_scatterer>`,
      'outside.xml': '<sphere radius="1*cm"/>',
      ...more,
    }),
    'in/a.xml',
  );

test("an assembly is placed in the instrument scientist's frame", async () => {
  const [{ shape, law }] = await assemblyOf('<cone radius="1*mm" height="1*inch"/>', {
    register: 'position="(1*cm, 2*cm, 3*cm)" orientation="(90,0,90)"',
  });
  expect(law).toMatchObject({ type: 'Isotropic', absorption: 1, scattering: 100 });
  // The base points down, then along +x after the turn about the beam, then along −z after the turn about the vertical.
  expect([contains(shape, [0.02, 0.03, -0.01]), contains(shape, [0.02, 0.03, 0.02])]).toEqual([true, false]);
});

test.each(['../outside.xml', '/outside.xml', 'file:///outside.xml', '..\\outside.xml', 'missing.xml', '..'])(
  'an entity cannot name %s',
  async (file) => {
    await expect(assemblyOf('&e;', { doctype: `<!DOCTYPE a [<!ENTITY e SYSTEM "${file}">]>` })).rejects.toThrow(
      "must name a file in the assembly's folder",
    );
  },
);

test.each([
  ['<sphere radius="-1*cm"/>', {}, 'in/a.xml, line 2: <sphere>: the radius of a sphere must be above 0'],
  ['<sphere radius="1"/>', {}, 'radius must be a length'],
  ['<sphere radius="1*meV"/>', {}, 'radius must be a length'],
  ['<sphere radius="1*cm" height="1*cm"/>', {}, 'the attribute height is not supported'],
  ['<torus/>', {}, '<torus>: this shape is not supported'],
  ['<hollowCylinder in_radius="2*cm" out_radius="1*cm" height="1*cm"/>', {}, 'the inner radius'],
  ['<sphere radius="1*cm">', {}, 'in/a.xml, line 2: not valid XML'],
  [
    '<sphere radius="1*cm"/>',
    { kernel: '<SANSSphereModelKernel/>' },
    '<SANSSphereModelKernel>: this kernel is not supported',
  ],
  [
    '&e;',
    { doctype: '<!DOCTYPE a [<!ENTITY e SYSTEM "e.xml">]>', more: { 'in/e.xml': '<union>&e;</union>' } },
    'the entity e includes itself',
  ],
])('%s is refused', async (shape, options, message) => {
  await expect(assemblyOf(shape, options)).rejects.toThrow(message);
});
