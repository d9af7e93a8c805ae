import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';

// Tests run the built package, as users do: workers and WebAssembly are found relative to dist/.
export default defineConfig({
  resolve: { alias: { '#dist': fileURLToPath(new URL('dist', import.meta.url)) } },
  test: {
    include: ['test/**/*.test.ts'],
    // The default leaves a core idle.
    maxWorkers: '100%',
    testTimeout: 180_000,
    hookTimeout: 180_000,
    server: { deps: { external: [/\/dist\//] } },
  },
});
