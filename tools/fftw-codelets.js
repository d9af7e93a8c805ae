// Writes FFTW's codelets, its straight-line transforms of small lengths, as one header of function templates that every
// backend can compile. The package ships it, so an installed copy builds its sidecar without FFTW.
// Usage: node tools/fftw-codelets.js FFTW_FOLDER OUTFILE
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

const RADICES = [2, 3, 4, 5, 6, 8, 9, 10, 12, 15, 16];

const [folder, outfile] = process.argv.slice(2);

/** Each file has its function twice. The second is for processors without fused multiply-adds. */
function codelet(name) {
  const source = readFileSync(join(folder, 'dft/scalar/codelets', `${name}.c`), 'utf8');
  const [, plain] = source.match(/^static void [^]*?^}/gm);
  return plain.replace('static void', 'template <class R, class E = R>\nISOBIT_INLINE void');
}

const codelets = RADICES.flatMap((radix) => [codelet(`n1_${radix}`), codelet(`t1_${radix}`)]);
mkdirSync(dirname(outfile), { recursive: true });
writeFileSync(outfile, [readFileSync(join(folder, 'COPYRIGHT'), 'utf8'), ...codelets, ''].join('\n'));
