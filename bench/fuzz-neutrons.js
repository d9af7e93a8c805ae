// Damaged instruments, assemblies, tables and particle lists must give a result or a message, and soon.
// Usage: node bench/fuzz-neutrons.js files FIRST_SEED COUNT
import { readdirSync, readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { memoryFileSystem, trace } from '../dist/index.js';
import { damagedBytes, damagedText, fuzz, pick } from './support/fuzz.js';

const example = (name) => readFileSync(new URL(`../examples/neutrons/${name}`, import.meta.url), 'utf8');
const SOURCE =
  'COMPONENT s = Source_simple(radius=0.01, dist=1, focus_xw=0.02, focus_yh=0.02, lambda0=2, dlambda=1) AT (0,0,0) ABSOLUTE';
const SPHERE = 'COMPONENT m = PSD_monitor_4PI(radius=3, nx=4, ny=4) AT (0,0,0) RELATIVE PREVIOUS';
const instrument = (...lines) => `DEFINE INSTRUMENT t(a=1)\nTRACE\n${lines.join('\n')}\nEND\n`;
const around = (component) => instrument(SOURCE, `COMPONENT c = ${component} AT (0,0,1) RELATIVE s`, SPHERE);
const sampleWith = (kernel, more = {}) => ({
  'i.instr': around('Sample_assembly(filename="sampleassembly.xml")'),
  ...Object.fromEntries(
    readdirSync(new URL('../examples/neutrons/can', import.meta.url)).map((name) => [name, example(`can/${name}`)]),
  ),
  ...(kernel && { 'can-scatterer.xml': `<homogeneous_scatterer>${kernel}</homogeneous_scatterer>` }),
  ...more,
});

function run(files) {
  const fileSystem = memoryFileSystem(Object.entries(files).map(([name, bytes]) => [name, Buffer.from(bytes)]));
  return trace({ instrument: 'i.instr', rays: 20, backend: 'wasm', threads: 1, fileSystem });
}

const listed = await run({ 'i.instr': around('MCPL_output(filename="rays")') });
const PEAKS = `peaks = [Peak(q=2.7, F_squared=1.7, multiplicity=8, intrinsic_line_width=0.05, DebyeWaller_factor=0.25)]
unitcell_volume = 66.4
class cross_sections:
    coh = 6
    inc = 0
    abs = 0.9
`;
const REFLECTIONS = '# Vc 66.4\n# sigma_abs 0.9\n# column_j 1\n# column_d 2\n# column_F2 3\n8 2.338 1.7\n6 2.025 1.6\n';
const C =
  'DECLARE %{ double b[2] = {1, 2}; unsigned n; %}\nINITIALIZE %{ n = 7 % 4; if (a > 0) { b[1] = abs(-a) * n; } %}\nTRACE';

/** Each is a set of files, and the names of those to damage. */
const CASES = [
  [{ 'i.instr': example('guide.instr') }, 'i.instr'],
  [{ 'i.instr': around('Slit(radius=b[1] / 100) WHEN (x < 0.1 && p > 0)').replace('TRACE', C) }, 'i.instr'],
  ...[
    'Monitor_nD(radius=1, yheight=1, options="banana, theta limits=[10 140] bins=13, energy limits=[0 50] bins=4")',
    'FermiChopper(radius=0.05, nu=200, w=0.001, nslit=40, length=0.02, curvature=2)',
    'DiskChopper(radius=0.5, nu=100, theta_0=10, nslit=2, yheight=0.05)',
    'Incoherent(radius=0.01, yheight=0.03, thickness=0.002, p_interact=0.5, order=2)',
    'Monochromator_flat(zwidth=0.1, yheight=0.1, mosaich=30, mosaicv=30, DM=3.35)',
    'Guide_gravity(w1=0.03, h1=0.03, w2=0.02, h2=0.02, l=2, m=2)',
    'IQE_monitor(Ei=20, Qmax=6, nQ=8, Emin=-4, Emax=18, nE=8)',
  ].map((component) => [{ 'i.instr': around(component) }, 'i.instr']),
  [sampleWith(), 'sampleassembly.xml', 'sampleassembly.xml', 'filling-scatterer.xml', 'Al.xyz'],
  [sampleWith(), 'sampleassembly.xml'],
  [
    sampleWith('<SimplePowderDiffractionKernel Dd_over_d="1e-5" peaks-py-path="p.py"/>', { 'p.py': PEAKS }),
    'p.py',
    'can-scatterer.xml',
  ],
  [
    { 'i.instr': around('PowderN(reflections="r.laz", radius=0.01, yheight=0.02)'), 'r.laz': REFLECTIONS },
    'r.laz',
    'i.instr',
  ],
  [
    {
      'i.instr': around('Guide(w1=0.01, h1=0.01, l=2, m=1, reflect="r.rfl")'),
      'r.rfl': '0 1\n0.02 0.99\n0.04 0.5\n0.06 0\n',
    },
    'r.rfl',
  ],
  [
    {
      'i.instr': instrument('COMPONENT s = MCPL_input(filename="rays.mcpl") AT (0,0,0) ABSOLUTE', SPHERE),
      'rays.mcpl': gunzipSync(listed.files['rays.mcpl.gz']),
    },
    'rays.mcpl',
  ],
];
for (const [clean] of CASES) await run(clean);

function files(random) {
  const [clean, ...names] = pick(random, CASES);
  const name = pick(random, names);
  const damaged = (typeof clean[name] === 'string' ? damagedText : damagedBytes)(random, clean[name]);
  const lines =
    typeof damaged === 'string' ? damaged.split('\n').filter((line) => !clean[name].split('\n').includes(line)) : [];
  return { shown: [name, ...lines], run: () => run({ ...clean, [name]: damaged }) };
}

await fuzz({ files });
