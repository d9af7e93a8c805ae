import js from '@eslint/js';
import typescript from 'typescript-eslint';

// ECMAScript leaves the last bits of these to the engine.
const inexact =
  'acos acosh asin asinh atan atan2 atanh cbrt cos cosh exp expm1 hypot log log10 log1p log2 pow random sin sinh tan tanh';
const useOurs = 'Its bits differ between JavaScript engines: use ts/numeric/math.ts.';

export default typescript.config(
  { ignores: ['dist', 'build', '.*/'] },
  js.configs.recommended,
  ...typescript.configs.recommended,
  {
    rules: {
      'no-undef': 'off',
      '@typescript-eslint/no-unused-vars': ['error', { argsIgnorePattern: '^_', ignoreUsingDeclarations: true }],
    },
  },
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
