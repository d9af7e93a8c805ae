import { availableParallelism } from 'node:os';
import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';

/** CI has all that the tests need, so a test that skips there has lost its data or its tool. */
const failOnSkip = {
  onTestRunEnd(modules) {
    for (const test of modules.flatMap(({ children }) => [...children.allTests('skipped')])) {
      console.error(`skipped in CI: ${test.fullName}`);
      process.exitCode = 1;
    }
  },
};

// Tests run the built package, as users do: workers and WebAssembly are found relative to dist/.
export default defineConfig({
  resolve: { alias: { '#dist': fileURLToPath(new URL('dist', import.meta.url)) } },
  test: {
    include: ['test/**/*.test.ts'],
    // A worker keeps its compiled WebAssembly from file to file, which saves a third of the time.
    isolate: false,
    unstubEnvs: true,
    // Some tests mostly wait, for Slurm or a browser.
    maxWorkers: availableParallelism() + 1,
    reporters: process.env.CI ? ['default', failOnSkip] : ['default'],
    testTimeout: 180_000,
    hookTimeout: 180_000,
    server: { deps: { external: [/\/dist\//] } },
  },
});
