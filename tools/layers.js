// The layers of ts/, as docs/architecture.md describes them, for dependency-cruiser. Types and lazy imports count too.
const FIELDS = ['diffraction', 'structure', 'fitting', 'cubes', 'neutrons'];
const WAYS_IN = ['cli', 'checks', 'shards', 'serve', 'page'];

/** A folder may use those of earlier rows, and not the others of its own row. */
const LAYERS = [
  ['base'],
  ['numeric'],
  ['runtime'],
  ['io', 'report', 'formula'],
  ['job'],
  ['crystal'],
  FIELDS,
  ['pipelines'],
  ['conformance'],
];

const inside = (folders) => `^ts/(${folders.join('|')})/`;
const rule = (name, from, to) => ({ name, severity: 'error', from, to });

const order = LAYERS.flatMap((layer, depth) =>
  layer.map((folder) =>
    rule(
      `${folder}-uses-earlier-layers`,
      { path: inside([folder]) },
      { path: '^ts/', pathNot: inside([folder, ...LAYERS.slice(0, depth).flat()]) },
    ),
  ),
);
const beforeJob = LAYERS.slice(
  0,
  LAYERS.findIndex(([folder]) => folder === 'job'),
).flat();

export default {
  forbidden: [
    ...order,
    rule('host-is-the-jobs', { path: inside(beforeJob) }, { path: '^#host$|^dist/job/' }),
    rule(
      'conformance-is-the-selftests',
      { pathNot: '^ts/(conformance/|checks/selftest)' },
      { path: '^ts/conformance/' },
    ),
    rule('every-folder-has-a-layer', { path: '^ts/[^/]+/', pathNot: inside([...LAYERS.flat(), ...WAYS_IN]) }, {}),
    rule('no-circles', {}, { circular: true }),
  ],
  options: { tsPreCompilationDeps: true, doNotFollow: { path: '^(node_modules|dist)/' } },
};
