// The compiler drops a loop's vectorisation without a word when an edit gets in its way, and the results stay the same.
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';

const CODE_SECTION = 10;
const FUNCTION_NAMES = 1;
const VECTOR_PREFIX = 0xfd;

/** Reads WebAssembly's unsigned numbers, and the runs of bytes that such a number measures. */
function cursorOn(bytes: Uint8Array) {
  let at = 0;
  function number(): number {
    let value = 0;
    for (let shift = 0; ; shift += 7) {
      value |= (bytes[at] & 0x7f) << shift;
      if (bytes[at++] < 0x80) return value;
    }
  }
  function run(): Uint8Array {
    const length = number();
    return bytes.subarray(at, (at += length));
  }
  return { number, run, isDone: () => at >= bytes.length };
}

function sectionOf(bytes: Uint8Array, wanted: number) {
  for (const cursor = cursorOn(bytes); !cursor.isDone();) {
    const id = cursor.number();
    const content = cursor.run();
    if (id === wanted) return cursorOn(content);
  }
  throw new Error(`no section ${wanted}`);
}

/** Arithmetic on lanes of 16 bits and more has the prefix and a code of two bytes. Constants seldom look like that. */
function vectorOperations(body: Uint8Array): number {
  let count = 0;
  for (let at = body.indexOf(VECTOR_PREFIX); at >= 0; at = body.indexOf(VECTOR_PREFIX, at + 1))
    if (body[at + 1] >= 0x80 && body[at + 2] === 1) count++;
  return count;
}

function builtFunctions(): { name: string; body: Uint8Array }[] {
  const bytes = readFileSync(new URL('../../dist/runtime/wasm/isobit.wasm', import.meta.url));
  const module = new WebAssembly.Module(bytes);
  const imported = WebAssembly.Module.imports(module).filter(({ kind }) => kind === 'function').length;
  const code = sectionOf(bytes.subarray(8), CODE_SECTION);
  const bodies = Array.from({ length: code.number() }, code.run);
  const names = sectionOf(new Uint8Array(WebAssembly.Module.customSections(module, 'name')[0]), FUNCTION_NAMES);
  return Array.from({ length: names.number() }, () => ({
    body: bodies[names.number() - imported],
    name: new TextDecoder().decode(names.run()),
  }));
}

const functions = builtFunctions();

/** A part of a function's name, and about half of the vector operations that it has. */
const VECTORISED = {
  'images::finishGroup': 20,
  'images::searchBands': 20,
  'images::projectFrames': 4,
  'diffraction::sharpen': 20,
  'diffraction::indexKnownCell': 40,
  'diffraction::predictRotation': 50,
  'diffraction::integrate(': 40,
  'diffraction::smoothProfiles': 25,
  'merging::Partials::total': 40,
  'merging::rockingSums': 50,
  'merging::partialScaleSums': 45,
  'merging::computeFactors': 12,
};

test.each(Object.entries(VECTORISED))('%s is built with vector instructions', (part, least) => {
  const own = functions.filter(({ name }) => name.replaceAll('(anonymous namespace)::', '').includes(part));
  expect(Math.max(0, ...own.map(({ body }) => vectorOperations(body)))).toBeGreaterThanOrEqual(least);
});
