// docs/engines.md, from the engines' declarations.
import { readdirSync, readFileSync } from 'node:fs';
import { ENGINES } from '../dist/conformance/engines.js';

const root = new URL('..', import.meta.url);

/** The file in kernels/ that has each engine's function, by the name of its call in lower case. */
function sources() {
  const paths = readdirSync(new URL('kernels', root), { recursive: true }).filter((path) => path.endsWith('.cpp'));
  return new Map(
    paths.flatMap((path) =>
      [
        ...readFileSync(new URL(`kernels/${path}`, root), 'utf8').matchAll(/^void \w+\(const calls::(\w+)& call\)/gm),
      ].map(([, struct]) => [struct.toLowerCase(), path]),
    ),
  );
}

export function engineTable() {
  const files = sources();
  const rows = ENGINES.toSorted((a, b) => (a.name < b.name ? -1 : 1)).map(({ name }) => {
    const file = files.get(name.replace('.', '').toLowerCase());
    const source = file ? `\`${file}\`` : '[compiled](compiler.md)';
    return `| \`${name}\` | ${source} |`;
  });
  return `# Engines

All ${ENGINES.length} engines give the same bits on every [backend](backends.md).
\`isobit selftest\` holds each engine to its digest, on every backend present. \`make digests\` writes this page.

| Engine | Source, in \`kernels/\` |
|---|---|
${rows.join('\n')}
`;
}
