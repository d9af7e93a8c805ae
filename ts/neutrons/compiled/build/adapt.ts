// Fits the C that McStas generates to wasm/instruments/, and reads from it what the instrument is made of.
import { InputError } from '../../../base/errors.js';
import { LIBRARY_ROOT } from '../layout.js';
import { GENERATED, lineMark } from './screen.js';
import type { Sources } from './sources.js';

export interface DeclaredParameter {
  name: string;
  type: 'double' | 'int' | 'string' | 'vector';
  usual?: string;
}

export interface DeclaredComponent {
  name: string;
  type: string;
  group?: string;
}

export interface Description {
  name: string;
  parameters: DeclaredParameter[];
  /** In the order of the beam. The C counts them from 1. */
  components: DeclaredComponent[];
  /** The first component that sees copies of a ray, from 1; or one past the last. */
  firstSplit: number;
}

const TESTED_VERSION = '3.7.25';
const TRACE_CALL = /^ *(class_\w+_trace\(&_(\w+)_var, _particle\));/m;
const BLOCK = /\/\* begin component (\w+)=\w+\(\) \[(\d+)\] \*\/[^]*?\} \/\* end component \w+ \[\d+\] \*\//g;

function unfamiliar(): InputError {
  return new InputError(`this McStas generates C that isobit does not know. It works with McStas ${TESTED_VERSION}`);
}

/** A replacement that the run depends on. */
function replaced(code: string, pattern: RegExp, by: (...found: string[]) => string): string {
  if (code.search(pattern) < 0) throw unfamiliar();
  return code.replace(pattern, by);
}

const RAYTRACE = /^int raytrace\(_class_particle\* _particle\) \{[^]*?^\} \/\* raytrace \*\//m;

export function describe(code: string): Description {
  const [, name] = /^char +instrument_name\[\] *= "(.*)";/m.exec(code) ?? [];
  const [loop] = RAYTRACE.exec(code) ?? [];
  if (!name || !loop) throw unfamiliar();
  const rows = code.matchAll(
    /^ *"(\w+)", &\(_instrument_var\._parameters\.\w+\), instr_type_(\w+), "((?:\\.|[^"])*)"/gm,
  );
  const parameters = [...rows].map(([, name, type, usual]) => ({
    name,
    type: (type === 'char' ? 'string' : type) as DeclaredParameter['type'],
    usual: usual.replace(/\\([0-7]{3})/g, (_, octal) => String.fromCharCode(parseInt(octal, 8))) || undefined,
  }));
  const components = [...loop.matchAll(BLOCK)].map(([block, name]) => ({
    name,
    type: /=(\w+)\(\)/.exec(block)![1],
    group: /\/\/ GROUP (\w+): from/.exec(block)?.[1],
  }));
  const split = /\/\* start SPLIT at (\w+) \*\//.exec(loop)?.[1];
  const firstSplit = 1 + (split ? components.findIndex(({ name }) => name === split) : components.length);
  return { name, parameters, components, firstSplit };
}

const withoutSpaces = (text: string): string => text.replace(/\s/g, '');

/** McStas's monitors name their sums of squared weights with "p2". */
function addition(place: string, amount: string): string {
  const isSquare = /p2/.test(place.replace(/\[.*/s, ''));
  return isSquare
    ? `ISOBIT_ADD_SQUARE(${place}, ${Number(place.includes('['))}, ${amount});`
    : `ISOBIT_ADD(${place}, ${amount});`;
}

/** Undefined unless the statement adds to a place. */
function asAddition(statement: string): string | undefined {
  const [, place, sign, rest] = /^\s*([\w*(][^=]*?)\s*(\+\+|\+=|=)(?!=)([^]*);$/.exec(statement) ?? [];
  if (!place || /^(if|for|while|else|return)\b|\+\+|--/.test(place)) return undefined;
  if (sign === '++') return rest.trim() === '' ? addition(place, '1') : undefined;
  if (sign === '+=') return addition(place, rest);
  const plus = [...rest.matchAll(/\+/g)].find(
    ({ index }) => withoutSpaces(rest.slice(0, index)) === withoutSpaces(place),
  );
  const amount = plus && rest.slice(plus.index + 1);
  return amount && !/[?<>&|=]/.test(amount.replaceAll('->', '')) ? addition(place, amount) : undefined;
}

/** Those that their authors marked for OpenACC, and those that have the usual names of a monitor's sums. */
const ADDITIONS = [
  /(^[ \t]*#[ \t]*pragma acc atomic(?: update)?[ \t]*\n\s*)([^;{}#]+;)/gm,
  /(^[ \t]*)((?:\w+_(?:N|p|p2)\s*\[[^;{}\n]+\]|Nsum|psum|p2sum)\s*(?:\+\+|\+=)[^;{}\n]*;)/gm,
];

function withExactSums(code: string): string {
  const rewrite = (whole: string, before: string, statement: string): string => {
    const added = asAddition(statement);
    // The lines keep their numbers.
    return added ? before + added.replaceAll('\n', ' ') + statement.replace(/[^\n]/g, '') : whole;
  };
  return ADDITIONS.reduce((all, pattern) => all.replace(pattern, rewrite), code);
}

/**
 * Each component's call of its TRACE, if it has one. Whether a monitor says SCATTER may depend on earlier rays, so that is
 * forgotten where nothing asks for it before the next TRACE sets it anew.
 */
function callsIn(loop: string): (string | undefined)[] {
  const blocks = loop.match(BLOCK) ?? [];
  return blocks.map((block, i) => {
    const call = TRACE_CALL.exec(block)?.[1];
    const next = blocks.findIndex(
      (later, j) => j > i && TRACE_CALL.test(later) && !later.includes('// conditional WHEN'),
    );
    const isAsked = blocks.slice(i, next < 0 ? undefined : next).some((each) => /SCATTERED|_scattered/.test(each));
    return call && (isAsked ? call : `(${call}, _particle->_scattered = 0)`);
  });
}

/** In an instrument of more components, the steps between them are calls. */
const MOST_WRITTEN_OUT = 40;

const withStepsAsCalls = (loop: string): string =>
  loop
    .replace(
      /if \((_\w+_var)\._rotation_is_identity\) \{[^]*?mccoordschange\(.*\s*\}/g,
      'isobit_change_frame(&$1._position_relative, $1._rotation_relative, $1._rotation_is_identity);',
    )
    .replace(
      /_class_particle _particle_save=\*_particle;|particle_restore\(&_particle_save, _particle\);/g,
      'isobit_save_ray();',
    )
    .replaceAll('particle_restore(_particle, &_particle_save);', 'isobit_restore_ray();')
    .replaceAll('&_particle_save', '&isobit_own.saved');

function adaptedLoop(
  loop: string,
  { components }: Description,
  marks: Map<string, string>,
  countsLosses: boolean,
): string {
  const calls = callsIn(loop);
  const blockOf = (block: string, name: string, number: string): string => {
    const { group } = components[Number(number) - 1];
    const leaves = group ? 1 + components.findLastIndex((other) => other.group === group) : number;
    const counting = `if (!ABSORBED${group ? ' && SCATTERED' : ''}) isobit_count_passing(${leaves}); `;
    return (
      block
        .replace(TRACE_CALL, `ISOBIT_VISIT(${number}, ${calls[Number(number) - 1]});`)
        .replace(
          /^.*\/\/ conditional WHEN.*/m,
          (test) => `${marks.get(name) ?? ''}\n${test}\n${lineMark(1, GENERATED)}\n`,
        )
        .replace('} /* end component', (end) => (countsLosses ? counting : '') + end)
        // McStas carries a lost ray through the frames of all the later components, and saves more of it than it restores.
        .replace('if (!_particle->flag_nocoordschange)', 'if (!ABSORBED && !_particle->flag_nocoordschange)')
        .replace('_particle_save = *_particle;', 'particle_restore(&_particle_save, _particle);')
    );
  };
  const adapted = loop.replace(BLOCK, blockOf);
  const cases = calls.flatMap((call, i) => (call ? `case ${i + 1}: ${call}; break;` : []));
  return [
    `static ${components.length > MOST_WRITTEN_OUT ? withStepsAsCalls(adapted) : adapted}`,
    'static void isobit_run_component(int index) {',
    `_class_particle* const _particle = &isobit_own.particle;\nswitch (index) {\n${cases.join('\n')}\n}\n}`,
  ].join('\n');
}

/** The code that sets a component's parameters runs once, so it is not optimised. Its faults are the COMPONENT line's. */
function withMarkedPlacements(code: string, marks: Map<string, string>): string {
  return code.replace(/^int _(\w+)_setpos\(void\)\n[^]*?^\} \/\* _\w+_setpos \*\//gm, (placement, name: string) => {
    const lines = placement.replace(/#ifdef USE_NEXUS[^]*?#endif/g, '').split('\n');
    const marked = lines.map((line) => `${marks.get(name) ?? ''}\n${line}`).join('\n');
    return `__attribute__((optnone, noinline))\n${marked}\n${lineMark(1, GENERATED)}`;
  });
}

/** With `countsLosses`, the rays that leave each component are counted. */
export function adapt(generated: string, description: Description, sources: Sources, countsLosses: boolean): string {
  const marks = new Map<string, string>();
  for (const { declared, label } of sources.files.values())
    if (!label.endsWith('.comp')) for (const [name, line] of declared) marks.set(name, lineMark(line, label));
  const edits: [RegExp, (...found: string[]) => string][] = [
    [/^ \* Date: .*/m, () => ''],
    [/^int raytrace\(_class_particle\*\);/m, () => ''],
    [/^#define MCSTAS ".*"/m, () => `#define MCSTAS "${LIBRARY_ROOT}"`],
    [
      /^_class_particle _particle_global_randnbuse_var;/m,
      () =>
        `#include "ray.h"\n#define _particle_global_randnbuse_var isobit_own.particle\nstatic void isobit_run_component(int);`,
    ],
    [/^uint64_t \*kiss_srandom\(.*\) *\{/m, (head) => `${head} return isobit_start_stream(state, seed, 2), state;`],
    [/^uint64_t kiss_random\(.*\) *\{/m, (head) => `${head} return isobit_random(state);`],
    [
      /^MCDETECTOR mcdetector_out_[012]D_ascii\(MCDETECTOR detector\)\s*\{/gm,
      (head) => `static MCDETECTOR isobit_detector(MCDETECTOR); ${head} return isobit_detector(detector);`,
    ],
    [RAYTRACE, (loop) => adaptedLoop(loop, description, marks, countsLosses)],
    // What only McStas's main program and its viewers use would take time to compile.
    [/^void raytrace_all\([^]*?^\} \/\* raytrace_all \*\//m, () => ''],
    [/^int mccode_main\(int argc, char \*argv\[\]\)\n\{[^]*?^\} \/\* mccode_main \*\//m, () => ''],
    [/^int display\(void\) \{[^]*?^\} \/\* display \*\//m, () => 'int display(void) { return 0; }'],
  ];
  const code = edits
    .reduce((all, [pattern, by]) => replaced(all, pattern, by), generated)
    .replace(/^_class_\w+ \*class_(\w+)_display\([^]*?^\} \/\* class_\1_display \*\//gm, '')
    // Progress is isobit's to report. The component's EXTEND stays.
    .replace(/^(void class_Progress_bar_trace\((?:(?!^\})[^])*?)#ifndef OPENACC/m, '$1#if 0')
    .replace(
      /^void class_(\w+)_trace\([^]*?^\} \/\* class_\1_trace \*\//gm,
      (trace) => `__attribute__((noinline)) static ${trace.replace(/\boff_intersect\s*\(/g, 'ISOBIT_OFF_INTERSECT(')}`,
    )
    .replace(/^( +)Monitor_nD_Save\(DEFS, Vars\);/m, '$1isobit_save_list(DEFS, Vars);')
    .replace(
      /^ +class_\w+_(?:init|save|finally)\(&(_\w+_var)\);/gm,
      'isobit_author = $1._index; $& isobit_author = 0;',
    );
  return `${withExactSums(withMarkedPlacements(code, marks))}\n#include "driver.h"\n`;
}
