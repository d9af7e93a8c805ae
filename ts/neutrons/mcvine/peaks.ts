// The plain form of MCViNE's peaks.py. The Python is read, not run: it may hold Peak(…) calls with keywords, and
// assignments of numbers.
import { InputError } from '../../base/errors.js';
import type { ListedLine, PowderFile } from '../samples/powder-lines.js';
import { real } from '../text/c-types.js';
import { parseExpression, quantityOf } from '../text/expression.js';
import { Tokens } from '../text/tokens.js';

/** What MCViNE's tools write beside the values that its kernel uses. */
const LABELS = ['hkl', 'd', 'F'];
const VALUES = ['q', 'F_squared', 'multiplicity', 'intrinsic_line_width', 'DebyeWaller_factor'];
const PASSED_OVER = /#.*|^[ \t]*(from \S+ import Peak|class cross_sections:)/gm;

/** Passes over a keyword's value, which may be a tuple or a complex number. */
function skipValue(tokens: Tokens): void {
  for (let depth = 0; depth > 0 || !(tokens.sees(',') || tokens.sees(')')); tokens.next()) {
    if (tokens.peek().kind === 'end') throw tokens.unexpected('")"');
    if (tokens.sees('(') || tokens.sees('[')) depth++;
    if (tokens.sees(')') || tokens.sees(']')) depth--;
  }
}

function peakIn(tokens: Tokens, number: () => number): ListedLine {
  const place = tokens.here;
  const given = new Map<string, number>();
  if (tokens.name('Peak(…)') !== 'Peak') throw new InputError(`${place}: the list of peaks may hold only Peak(…)`);
  tokens.expect('(');
  while (!tokens.take(')')) {
    const key = tokens.name('a keyword, as in q=2.7');
    tokens.expect('=');
    if (LABELS.includes(key)) skipValue(tokens);
    else if (VALUES.includes(key)) given.set(key, number());
    else throw tokens.fault(`a Peak has no ${key}; it has ${[...VALUES, ...LABELS].join(', ')}`);
    if (!tokens.sees(')')) tokens.expect(',');
  }
  const missing = VALUES.slice(0, 3).find((key) => !given.has(key));
  if (missing) throw new InputError(`${place}: this Peak has no ${missing}`);
  return {
    q: given.get('q')!,
    strength: given.get('multiplicity')! * given.get('F_squared')!,
    // MCViNE takes a factor of 0 as one that is not given.
    debyeWaller: given.get('DebyeWaller_factor') || 1,
    spread: given.get('intrinsic_line_width'),
  };
}

export function parsePeaks(text: string, path: string): PowderFile {
  const tokens = new Tokens(text.replace(PASSED_OVER, ''), (line) => `${path}, line ${line}`);
  const lines: ListedLine[] = [];
  const names = new Map<string, number>();
  const number = (): number =>
    quantityOf(parseExpression(tokens, 'mcvine'), (name) => (names.has(name) ? real(names.get(name)!) : undefined))
      .value;
  while (tokens.peek().kind !== 'end') {
    if (tokens.peek().kind !== 'name' || !tokens.sees('=', 1))
      throw tokens.fault('only Peak(…) and assignments of numbers are supported');
    const name = tokens.name();
    tokens.expect('=');
    if (name !== 'peaks') {
      names.set(name, number());
      continue;
    }
    tokens.expect('[');
    while (!tokens.take(']')) {
      lines.push(peakIn(tokens, number));
      tokens.take(',');
    }
  }
  if (lines.length === 0) throw new InputError(`${path}: has no Peak(…)`);
  return { lines, cellVolume: names.get('unitcell_volume'), units: 1, absorption: names.get('abs') };
}
