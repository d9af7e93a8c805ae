// Writes the notices of the C and C++ libraries that are compiled into the package's WebAssembly, with their licences and
// the way to their source. Usage: node tools/notices.js OUTFILE SOURCE_FOLDER..., each folder named as NAME-VERSION.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';

const LIBRARIES = {
  gemmi: {
    title: 'gemmi',
    terms: 'Copyright Global Phasing Ltd., under the Mozilla Public License 2.0 (MPL-2.0)',
    source: (version) => `https://github.com/project-gemmi/gemmi/tree/v${version}`,
    licence: 'LICENSE.txt',
  },
  bzip2: {
    title: 'libbzip2',
    terms: 'Copyright Julian Seward, under its own BSD-style licence',
    source: (version) => `https://sourceware.org/pub/bzip2/bzip2-${version}.tar.gz`,
    licence: 'LICENSE',
  },
  monomers: {
    title: "Refmac's monomer library",
    terms: 'Copyright Garib Murshudov, under the GNU Lesser General Public License, version 3',
    source: () => 'https://sources.debian.org/src/refmac-dictionary/',
    licence: 'COPYING',
  },
  fftw: {
    title: 'FFTW',
    terms: 'under the GNU General Public License, version 2 or later',
    source: (version) => `https://www.fftw.org/fftw-${version}.tar.gz`,
    licence: 'COPYRIGHT',
  },
  pegtl: {
    title: 'PEGTL',
    terms: 'under the MIT licence',
    source: (version) => `https://github.com/taocpp/PEGTL/tree/${version}`,
    licence: 'LICENSE',
  },
};

const [outfile, ...folders] = process.argv.slice(2);
const notices = folders.map((folder) => {
  const [name, version] = basename(folder).split('-');
  const { title, terms, source, licence } = LIBRARIES[name];
  return [
    `${title} ${version}, ${terms}. isobit changes none of its logic.`,
    `Its source is at ${source(version)}, and "tools/provide.sh ${name}" gets it.`,
    '',
    readFileSync(join(folder, licence), 'utf8'),
  ].join('\n');
});
const opening = `isobit is under the GNU General Public License, version 3 or later: see LICENSE.
It also holds the libraries below, msgpack-cxx (Boost Software License 1.0), and parts of
Emscripten's C and C++ runtime (MIT, and Apache-2.0 with LLVM exceptions; https://github.com/emscripten-core/emscripten).
The licences of bundled JavaScript stand beside or at the top of each bundle.
`;
mkdirSync(dirname(outfile), { recursive: true });
writeFileSync(outfile, [opening, ...notices].join(`\n${'='.repeat(80)}\n`));
