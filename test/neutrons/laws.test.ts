// Scattering laws against closed forms, plain sums and each other.
import { expect, test } from 'vitest';
import { memoryFileSystem } from '#dist/index.js';
import { parseGridInfo } from '#dist/neutrons/mcvine/idf.js';
import { phononSpectra, spectraOfOrders } from '#dist/neutrons/samples/laws/phonon-spectra.js';
import { expectNear, pencil, traced } from './support.js';

/** ħ²/2m in meV Å², and Boltzmann's constant in meV/K. */
const [H2M, KB] = [2.072125, 0.0861733];
const NEUTRON = 1.008665;
const Ei = 50;
const [WEAK, THICKNESS] = [0.01, 0.01];
const steps = (count, low, high) => Array.from({ length: count }, (_, i) => low + ((i + 0.5) * (high - low)) / count);
const mean = (values) => values.reduce((a, b) => a + b) / values.length;
const waveNumber = (E) => Math.sqrt(E / H2M);

const MONITOR = ['Monitor_nD', 1, { radius: 0.9, options: 'sphere energy limits=[0 200] bins=4000' }];

/** What a thin plate scatters, as a share of what an isotropic law of the same strength would. */
async function scatteredBy(sample, options, monitor = MONITOR) {
  const { last } = await traced([pencil(1e-6, { E0: Ei }), sample, monitor], { rays: 1e5, ...options });
  return {
    ...last,
    intensity: last.intensity / (WEAK * THICKNESS),
    error: last.error / (WEAK * THICKNESS) + (3e-4 * last.intensity) / (WEAK * THICKNESS),
  };
}
const plate = (law) => {
  const shape = { kind: 'block', width: 0.01, height: 0.01, thickness: THICKNESS };
  return ['Sample', 1, { scatterers: [{ shape, law }], order: 1, p_interact: 1 }];
};
const yieldOf = (law, ...more) => scatteredBy(plate({ scattering: WEAK, ...law }), ...more);

/** The mean over directions of kf/ki times a function of Q², at a loss of E. */
function overDirections(E, ofSquaredQ) {
  const [ki, kf] = [Ei, Ei - E].map(waveNumber);
  return (kf / ki) * mean(steps(200, -1, 1).map((cosine) => ofSquaredQ(ki * ki + kf * kf - 2 * ki * kf * cosine)));
}

test('a constant loss of energy keeps every neutron', async () => {
  const found = await yieldOf({ type: 'ConstantE', E: 10.01 });
  expectNear(found, 1);
  expect(found.mean[0]).toBeCloseTo(39.99, 1);
});

test('a broadened mode has its width', async () => {
  const mode = { type: 'E_Q', E: '10', Qmax: 12 };
  const gaussian = await yieldOf({ ...mode, sigma: '2' });
  expectNear(gaussian, Math.sqrt(40 / 50));
  expect(gaussian.deviation[0]).toBeCloseTo(2, 1);
  const within = ['Monitor_nD', 1, { radius: 0.9, options: 'sphere energy limits=[39 41]' }];
  expectNear(await yieldOf({ ...mode, gamma: '1' }, {}, within), Math.sqrt(40 / 50) / 2);
});

test('elastic laws give the mean of S over directions', async () => {
  const damped = overDirections(0, (squared) => Math.exp(-0.02 * squared));
  expectNear(await yieldOf({ type: 'SQ', S: 'exp(-0.02*Q^2)', Qmax: 20 }), damped);
  expectNear(await yieldOf({ type: 'IncoherentElastic', core: 0.02 }), damped);
  expectNear(await yieldOf({ type: 'SvQ', S: 'exp(-0.02*(Qx^2 + Qy^2 + Qz^2))' }), damped);
  const k = waveNumber(Ei);
  expectNear(await yieldOf({ type: 'SQ', Q_edges: [0, k, 20], table: [2, 0], Qmax: 20 }), 0.5);
  const edges = { Qx_edges: [-9, 0, 9], Qy_edges: [-9, 9], Qz_edges: [0, k, 20] };
  expectNear(await yieldOf({ type: 'SvQ', ...edges, table: [0, 0, 3, 0] }), 3 / 4);
});

test('dilute spheres scatter their whole cross section', async () => {
  const [radius, contrast, wavelength] = [80, 0.5, (2 * Math.PI) / waveNumber(Ei)];
  // φ Δρ² V, times the form factor's integral over directions, 9λ²/8πR². A contrast in fm/Å³ gives this per metre.
  const perFraction =
    contrast ** 2 * (4 / 3) * Math.PI * radius ** 3 * ((9 * wavelength ** 2) / (8 * Math.PI * radius ** 2));
  expectNear(await scatteredBy(plate({ type: 'Spheres', radius, contrast, fraction: WEAK / perFraction })), 1);
});

test.each(['10 + 8*sin(2*Q)', 'if(Q > 5, 25, 15)'])('a mode %s is the same in a crystal and in a powder', async (E) => {
  const powder = await yieldOf({ type: 'E_Q', E, Qmax: 12 });
  const crystal = await yieldOf({ type: 'E_vQ', E: E.replaceAll('Q', 'sqrt(Qx^2 + Qy^2 + Qz^2)'), Emax: 30 });
  expectNear(crystal, powder.intensity, powder.error);
  expect(crystal.mean[0]).toBeCloseTo(powder.mean[0], 0);
});

test('a turned law turns its Q, within a composite too', async () => {
  const k = waveNumber(Ei);
  const law = { type: 'ConstantvQE', scattering: WEAK / 2, Q: [-k, 0, k], E: 0, dE: 1 };
  const turned = { type: 'Turned', law, axes: [0, -1, 0, 1, 0, 0, 0, 0, 1] };
  const both = { type: 'Composite', laws: [{ type: 'Composite', laws: [turned] }, law] };
  const upward = ['Monitor_nD', 1, { radius: 0.9, options: 'sphere vy limits=[3090 3095]' }];
  expectNear(await scatteredBy(plate(both), {}, upward), 0.5);
});

test('the resolution law sends rays to its pixel and channel', async () => {
  const law = { type: 'Resolution', target: [0, 0, 0.9], radius: 0.09, time: 1e-3, duration: 1e-5 };
  const arrivals = ['Monitor_nD', 1, { radius: 0.9, options: 'sphere t limits=[0.99e-3 1.01e-3] bins=100' }];
  const found = await yieldOf(law, {}, arrivals);
  const vi = 437.393 * Math.sqrt(Ei);
  const vf = 0.9 / (1e-3 - 1 / vi);
  expectNear(
    found,
    ((1 - 1 / Math.sqrt(1.01)) / 2) * 2 * (vf / 437.393) ** 2 * 0.01 * (vf / vi),
    1e-3 * found.intensity,
  );
  expect(found.deviation[0] * Math.sqrt(12)).toBeCloseTo(1e-5, 6);
});

const DEBYE = { energies: steps(300, 0, 30), density: steps(300, 0, 30).map((E) => E * E) };

test("phonon spectra have Debye's displacement, detailed balance and the recoil energy", () => {
  const hot = phononSpectra(DEBYE.energies, DEBYE.density, 60, 5000);
  expect(hot.core / ((6 * H2M * NEUTRON * KB * 5000) / (60 * hot.highest ** 2))).toBeCloseTo(1, 2);
  const spectra = phononSpectra(DEBYE.energies, DEBYE.density, 60, 200);
  const table = spectraOfOrders(spectra, 1, 14);
  const [width, twoW] = [table.length / 14, spectra.core * 150];
  const S = Array.from({ length: width }, (_, i) => {
    let [poisson, all] = [Math.exp(-twoW), 0];
    for (let n = 1; n <= 14; n++) all += (poisson *= twoW / n) * table[(n - 1) * width + i];
    return all;
  });
  const energyAt = (i) => (i - (width - 1) / 2) * spectra.step;
  const moment = (power) => S.reduce((all, value, i) => all + value * energyAt(i) ** power * spectra.step, 0);
  expect(moment(0) + Math.exp(-twoW)).toBeCloseTo(1, 6);
  expect(moment(1)).toBeCloseTo((H2M * NEUTRON * 150) / 60, 3);
  const i = (width - 1) / 2 + 500;
  expect(S[width - 1 - i] / S[i]).toBeCloseTo(Math.exp(-energyAt(i) / (KB * 200)), 5);
});

/** An Einstein crystal: all modes at 20 meV. */
const [OMEGA, MASS, KELVINS] = [20, 27, 300];
const EINSTEIN = { energies: [0, 19.7, 20, 20.3], density: [0, 0, 1, 0] };

function einsteinYield(ofSquaredQ = () => 1) {
  const bose = 1 / Math.expm1(OMEGA / (KB * KELVINS));
  const recoil = (H2M * NEUTRON) / (MASS * OMEGA);
  const S = (squared) => recoil * squared * Math.exp(-recoil * (2 * bose + 1) * squared) * ofSquaredQ(squared);
  return (bose + 1) * overDirections(OMEGA, S) + bose * overDirections(-OMEGA, S);
}

/** On a grid of 2 × 2 × 2. With two atoms, they move together. */
function flatModes(atoms) {
  const branch = (b) => Array.from({ length: 6 * atoms }, (_, i) => Number(b < 3 && i % 6 === 2 * b));
  const node = Array.from({ length: 3 * atoms }, (_, b) => branch(b)).flat();
  return {
    ...{
      edges: [
        [2, 0, 0],
        [0, 2, 0],
        [1, 0, 2],
      ],
      sizes: [2, 2, 2],
    },
    ...{ energies: Array(24 * atoms).fill(OMEGA), polarisations: Array(8).fill(node).flat() },
  };
}

test("one phonon of an Einstein crystal has the closed form's strength, by each law", async () => {
  const lattice = { ...EINSTEIN, temperature: KELVINS };
  expectNear(await yieldOf({ type: 'IncoherentPhonons', ...lattice, mass: MASS }, { rays: 1e6 }), einsteinYield());
  const atom = { position: [0, 0, 0], length: 3, mass: MASS };
  const coherent = { type: 'CoherentPhonons', ...lattice, atoms: [atom], modes: flatModes(1) };
  for (const powder of [0, 1]) expectNear(await yieldOf({ ...coherent, powder }), einsteinYield());
  // Two atoms of opposite sign, a distance d apart, interfere as in Debye's formula.
  const pair = { ...coherent, atoms: [atom, { ...atom, position: [0.2, 0.1, 0.2], length: -3 }], modes: flatModes(2) };
  const interference = (squared) => (1 - Math.sin(0.3 * Math.sqrt(squared)) / (0.3 * Math.sqrt(squared))) / 2;
  expectNear(await yieldOf(pair), einsteinYield(interference));
});

function idf(kind, sizes, values) {
  const head = Buffer.alloc(64 + 4 + 1024);
  head.write(kind);
  return Buffer.concat([
    head,
    Buffer.from(Int32Array.from(sizes).buffer),
    Buffer.from(Float64Array.from(values).buffer),
  ]);
}

const TERAHERTZ = 4.135668;
const ASSEMBLY = {
  'sampleassembly.xml': `<SampleAssembly name="a"><PowderSample name="s" type="sample">
    <Shape><block width="1*cm" height="1*cm" thickness="1*cm"/></Shape>
    <Phase type="crystal"><xyzfile>Al.xyz</xyzfile></Phase></PowderSample>
    <LocalGeometer registry-coordinate-system="McStas"><Register name="s" position="(0,0,0)" orientation="(0,0,90)"/></LocalGeometer>
    <Environment temperature="300*K"/></SampleAssembly>`,
  // So sparse that its coherent cross section gives the weak attenuation.
  'Al.xyz': `1\n${(100 * 1.495) / WEAK} 0 0 0 1 0 0 0 1\nAl 0 0 0\n`,
  'modes/Qgridinfo': 'import math\nb = math.pi/2\nb1=(b, 0, 0)\nb2 = 0, b, 0\nb3 = [0, 0, b]\nn1=n2=n3=2\n',
  'modes/Omega2': idf('Omega2', [3, 1, 8], Array(24).fill(((2e12 * Math.PI * OMEGA) / TERAHERTZ) ** 2)),
  'modes/Polarizations': idf('Polarizations', [3, 1, 8], flatModes(1).polarisations),
  'modes/DOS': idf('DOS', [102], [0.2 / TERAHERTZ, ...Array.from({ length: 102 }, (_, i) => Number(i === 100))]),
  'mu.dat': '40 10\n60 30\n',
};
const PHONONS =
  '<Phonon_CoherentInelastic_PolyXtal_Kernel><LinearlyInterpolatedDispersion idf-data-path="modes"/></Phonon_CoherentInelastic_PolyXtal_Kernel>';

function assembled(kernel, { monitor, weights = '0,1,0', ...changed } = {}) {
  const scatterer = `<homogeneous_scatterer mcweights="${weights}">${kernel}</homogeneous_scatterer>`;
  const files = Object.entries({ ...ASSEMBLY, 's-scatterer.xml': scatterer, ...changed });
  const fileSystem = memoryFileSystem(files.map(([name, content]) => [name, Buffer.from(content)]));
  return scatteredBy(['Sample_assembly', 1, { filename: 'sampleassembly.xml' }], { fileSystem }, monitor);
}

test("an assembly's modes are read from IDF files, and damaged ones are named", async () => {
  expectNear(await assembled(PHONONS), einsteinYield());
  await expect(assembled(PHONONS, { 'modes/Omega2': ASSEMBLY['modes/Omega2'].subarray(0, -8) })).rejects.toThrow(
    /Omega2: its sizes call for/,
  );
  await expect(assembled(PHONONS, { 'modes/DOS': ASSEMBLY['modes/Omega2'] })).rejects.toThrow(
    /not an IDF file of the kind DOS/,
  );
  expect(() => parseGridInfo('b1 = 1, 0, 0\nprint(b1)', 'info')).toThrow(/line 2/);
});

test("a scatterer's turn holds for its kernel, and its own absorption for the kernel's", async () => {
  const k = waveNumber(Ei);
  const coefficients = `absorption_coefficient="0/m" scattering_coefficient="${WEAK}/m"`;
  const kernel = `<ConstantvQEKernel momentum-transfer="${-k},0,${k}" energy-transfer="0*meV" dE="1*meV" ${coefficients}/>`;
  const upward = ['Monitor_nD', 1, { radius: 0.9, options: 'sphere vy limits=[3090 3095]' }];
  expectNear(await assembled(kernel, { monitor: upward }), 1);
  const passing = async (absorption) =>
    (await assembled(absorption + kernel, { weights: '0,0,1' })).intensity * WEAK * THICKNESS;
  expect(await passing('<InterpolateAbsorptionFromCurve ascii-path="mu.dat"/>')).toBeCloseTo(Math.exp(-0.2), 3);
  expect(await passing('<InverseVelocityAbsorption mu_at_2200="30/m"/>')).toBeCloseTo(
    Math.exp((-0.3 * 2200) / 3092.8),
    3,
  );
});
