// The words of a formula, and errors that point at one.
import { InputError } from '../base/errors.js';

export interface Token {
  kind: 'number' | 'name' | 'text' | 'sign' | 'end';
  text: string;
  /** The place in the formula, from 0. */
  at: number;
}

// A name in backticks may hold any character, as a column's may.
const TOKEN = new RegExp(
  [
    /(?<space>\s+|#.*)/u,
    /(?<number>0[xX][\da-fA-F]+|0[bB][01]+|(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?)/u,
    /(?<name>[\p{L}_][\p{L}\p{N}_]*(?:\.[\p{L}_][\p{L}\p{N}_]*)*)/u,
    /`(?<quoted>[^`]*)`/u,
    /"(?<text>[^"]*)"|'(?<single>[^']*)'/u,
    /(?<sign>\*\*|<<|>>|[<>=!]=|&&|\|\||[-−+*×/%^()[\],<>!?:=~&|])/u,
  ]
    .map(({ source }) => source)
    .join('|'),
  'uy',
);
const SPELLINGS = new Map(Object.entries({ '**': '^', '−': '-', '×': '*' }));
const WORDS = new Map(Object.entries({ and: '&&', or: '||', not: 'not' }));
/** Of one formula: room for a template of 250,000 bins. */
const MOST_TOKENS = 500_000;
const LONGEST_SHOWN = 100;
const SHOWN_TO_EACH_SIDE = 40;

/** An error that shows the place in the formula. */
export function formulaError(text: string, at: number, cause: string): InputError {
  const near = `…${text.slice(Math.max(0, at - SHOWN_TO_EACH_SIDE), at + SHOWN_TO_EACH_SIDE)}…`;
  const shown = (text.length <= LONGEST_SHOWN ? text : near).replace(/\s/g, ' ');
  return new InputError(`in the formula "${shown}", at character ${at + 1}: ${cause}`);
}

export function tokensOf(text: string): Token[] {
  const tokens: Token[] = [];
  for (let at = 0; at < text.length; at = TOKEN.lastIndex) {
    if (tokens.length > MOST_TOKENS)
      throw formulaError(text, at, `it is too long: ${MOST_TOKENS} numbers, names and signs are the most`);
    TOKEN.lastIndex = at;
    const groups = TOKEN.exec(text)?.groups;
    if (!groups) throw formulaError(text, at, `'${[...text.slice(at, at + 2)][0]}' has no meaning here`);
    const { number, name, quoted, sign } = groups;
    if (number) tokens.push({ kind: 'number', text: number, at });
    else if (sign || WORDS.has(name))
      tokens.push({ kind: 'sign', text: SPELLINGS.get(sign) ?? WORDS.get(name) ?? sign, at });
    else if (name || quoted !== undefined) tokens.push({ kind: 'name', text: name ?? quoted, at });
    else if (!groups.space) tokens.push({ kind: 'text', text: groups.text ?? groups.single, at });
  }
  return [...tokens, { kind: 'end', text: '', at: text.length }];
}
