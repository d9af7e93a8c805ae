import js from '@eslint/js';
import typescript from 'typescript-eslint';

// ECMAScript leaves the last bits of these to the engine.
const inexact =
  'acos acosh asin asinh atan atan2 atanh cbrt cos cosh exp expm1 hypot log log10 log1p log2 pow random sin sinh tan tanh';
const useOurs = 'Its bits differ between JavaScript engines: use ts/numeric/math.ts.';

// What each folder of ts/ may import beside itself, as docs/architecture.md lays out.
const COMMON = ['runtime', 'io', 'report', 'formula'];
const LAYERS = {
  runtime: ['io'],
  io: ['runtime'],
  report: ['runtime'],
  formula: ['runtime'],
  diffraction: COMMON,
  structure: [...COMMON, 'diffraction'],
  fitting: COMMON,
  cubes: COMMON,
  neutrons: COMMON,
};
const layering = Object.entries(LAYERS).map(([folder, allowed]) => {
  const others = [...Object.keys(LAYERS), 'checks', 'cli', 'page'].filter(
    (other) => other !== folder && !allowed.includes(other),
  );
  const patterns = [
    { regex: `^(\\.\\./)+(${others.join('|')})/`, message: `${folder}/ may import only ${allowed.join('/, ')}/.` },
  ];
  return { files: [`ts/${folder}/**`], rules: { 'no-restricted-imports': ['error', { patterns }] } };
});

export default typescript.config(
  { ignores: ['dist', 'build', '.*/'] },
  js.configs.recommended,
  ...layering,
  ...typescript.configs.recommended,
  { rules: { 'no-undef': 'off', '@typescript-eslint/no-unused-vars': ['error', { argsIgnorePattern: '^_' }] } },
  {
    files: ['ts/**'],
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      'no-restricted-properties': [
        'error',
        ...inexact.split(' ').map((property) => ({ object: 'Math', property, message: useOurs })),
      ],
      'no-restricted-syntax': ['error', { selector: "[operator='**'], [operator='**=']", message: useOurs }],
    },
  },
);
