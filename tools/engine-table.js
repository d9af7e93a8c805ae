// docs/engines.md, from the engines' declarations.
import { readdirSync, readFileSync } from 'node:fs';
import { ENGINES } from '../dist/engines.js';

const root = new URL('..', import.meta.url);

/** The file in kernels/ that registers each name. */
function sources() {
  const paths = readdirSync(new URL('kernels', root), { recursive: true }).filter((path) => path.endsWith('.cpp'));
  return new Map(
    paths.flatMap((path) =>
      [...readFileSync(new URL(`kernels/${path}`, root), 'utf8').matchAll(/ISOBIT_ENGINE\("([^"]+)"/g)].map(
        ([, name]) => [name, path],
      ),
    ),
  );
}

export function engineTable() {
  const files = sources();
  const exact = ENGINES.filter(({ agreement }) => agreement === 'exact');
  const rows = ENGINES.toSorted((a, b) => (a.name < b.name ? -1 : 1)).map(({ name, agreement, perform }) => {
    const source = perform || !files.has(name) ? '[compiled](compiler.md)' : `\`${files.get(name)}\``;
    const closeness = agreement === 'exact' ? 'Same bits' : `Within ${agreement.tolerance.toExponential()}`;
    return `| \`${name}\` | ${source} | wasm, cuda, native | ${closeness} |`;
  });
  return `# Engines

Of the ${ENGINES.length} engines, ${exact.length} give the same bits on every [backend](backends.md). The other ${ENGINES.length - exact.length} rest on a Fourier transform. Their
floating-point outputs differ between backends by at most the given share of the largest magnitude in an array, and not at all between runs on one backend.
\`isobit selftest\` holds each engine to its row, on every backend present. \`make digests\` writes this page.

| Engine | Source, in \`kernels/\` | Backends | Agreement |
|---|---|---|---|
${rows.join('\n')}
`;
}
