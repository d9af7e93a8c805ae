// Makes a McStas source file safe to hand to the code generator, and marks its C with the lines that it came from.
//
// The generator runs programs for SHELL, and reads any path for SEARCH and %include. So whatever this file makes of the
// text's syntax, the first two are no words of what it gives, and each %include names a copy that is screened too.
// Its keywords may be in either case.

export interface Screened {
  text: string;
  /** For each of its lines, from 0, the line of the original. */
  lines: number[];
  /** The names that may be types of components. */
  types: Set<string>;
  /** Where each COMPONENT is declared, by its name. */
  declared: Map<string, number>;
  /** The folders of its SEARCH lines. */
  searched: string[];
  /** The lines at which a SHELL is left out. */
  shells: number[];
}

export interface Screening {
  /** The file's name in messages. */
  label: string;
  /** Whether it is all C, and not an instrument or a component. */
  isC: boolean;
  /** The name that the generator finds the screened copy under. */
  included(name: string, line: number): string;
}

const COMMENT = String.raw`/\*[^]*?\*/|//.*`;
const STRING = String.raw`"(?:\\[^]|[^"\\\n])*"`;
const INCLUDE = String.raw`%include[ \t]+"[^"\n]*"`;
const C_PIECES = new RegExp(
  String.raw`^[ \t]*${INCLUDE}.*|${COMMENT}|${STRING}|'(?:\\.|[^'\\\n])+'|[^\n/"']+|[^]`,
  'gim',
);
const GRAMMAR_PIECES = new RegExp(
  String.raw`${INCLUDE}|%\{[^]*?%\}|${COMMENT}|(?:SEARCH\s+)?SHELL\s*${STRING}|SEARCH\s*${STRING}|${STRING}|\w+|[^]`,
  'gi',
);
const SECTIONS = /^(SHARE|DECLARE|USERVARS|INITIALI[SZ]E|TRACE|SAVE|FINALLY|MCDISPLAY|EXTEND|METADATA)$/;
/** The generator reads these itself, and would stumble on a #line. A DECLARE is read only in a component. */
const UNMARKED = ['USERVARS', 'METADATA'];

/** Wherever the generator could take one for a word of its own, as it would straight after a number. */
const DANGEROUS = /(?<=(?:^|\W)(?:\d\w*)?|\d\.e\d+)(?:shell|search)\b|%include/gi;

export const lineMark = (line: number, label: string): string => `#line ${line} ${defused(JSON.stringify(label))}`;
/** Stands for the generator's own C in messages. */
export const GENERATED = '(generated)';

const quotedIn = (piece: string): string => piece.slice(piece.indexOf('"') + 1).split('"')[0];
const linesIn = (piece: string): number => (piece.includes('\n') ? piece.split('\n').length - 1 : 0);
const blank = (piece: string): string => ' ' + '\n'.repeat(linesIn(piece));

/** In a string, an escape keeps the meaning. Elsewhere the word is a name, which changes alike everywhere. */
export function defused(piece: string): string {
  const split = piece.startsWith('"')
    ? (word: string): string => `${word.slice(0, -1)}\\${word.charCodeAt(word.length - 1).toString(8)}`
    : (word: string): string => `${word.slice(0, -1)}_${word.at(-1)}`;
  return piece.replace(DANGEROUS, split);
}

function screenPieces(original: string, { label, isC, included }: Screening): Screened {
  const made: Screened = { text: '', lines: [1], types: new Set(), declared: new Map(), searched: [], shells: [] };
  let line = 1;
  const pass = (piece: string): void => {
    made.text += piece;
    for (let i = linesIn(piece); i > 0; i--) made.lines.push(++line);
  };
  const insertLine = (added: string): void => {
    made.text += `\n${added}\n`;
    made.lines.push(line, line);
  };
  const include = (piece: string): void => pass(`%include "${included(quotedIn(piece), line)}"`);

  function passC(code: string, isMarked: boolean): void {
    insertLine(isMarked ? lineMark(line, label) : '');
    for (const piece of /shell|search|%include/i.test(code) ? code.match(C_PIECES)! : [code])
      if (/^[ \t]*%include[ \t]+"[^"\n]*"/i.test(piece)) {
        include(piece);
        insertLine(isMarked ? lineMark(line, label) : '');
      } else pass(defused(piece));
    insertLine(isMarked ? lineMark(1, GENERATED) : '');
  }

  const text = original.replace(/\r\n?/g, '\n');
  if (isC) return (passC(text, true), made);
  let [section, previous, awaited] = ['', '', ''];
  for (const [piece] of text.matchAll(GRAMMAR_PIECES)) {
    if (/^%include/i.test(piece)) include(piece);
    else if (piece.startsWith('%{')) {
      pass('%{');
      if (section === 'METADATA') pass(defused(piece.slice(2, -2)));
      else
        passC(piece.slice(2, -2), !UNMARKED.includes(section) && !(section === 'DECLARE' && label.endsWith('.comp')));
      pass('%}');
      insertLine('');
    } else if (/^\/[*/]/.test(piece)) pass(blank(piece));
    else if (/^(SHELL|SEARCH)\b[^]*"$/i.test(piece)) {
      if (/^(SEARCH\s+)?SHELL/i.test(piece)) made.shells.push(line);
      else made.searched.push(quotedIn(piece));
      pass(blank(piece));
    } else {
      if (/^\w/.test(piece)) {
        const word = piece.toUpperCase();
        if (['INHERIT', 'COPY'].includes(previous) || awaited === 'type') made.types.add(piece);
        awaited = word === 'COMPONENT' ? '=' : awaited === 'type' ? '' : awaited;
        if (previous === 'COMPONENT') made.declared.set(piece, line);
        if (SECTIONS.test(word)) section = word;
        previous = word;
      }
      if (piece === '=' && awaited === '=') awaited = 'type';
      // A lone % opens a comment, unless it is a remainder. Either way, it may not join what follows into an %include.
      pass(piece === '%' ? '% ' : defused(piece));
    }
  }
  return made;
}

/** The last pass finds the words that lie across two pieces. */
export function screen(original: string, screening: Screening): Screened {
  const made = screenPieces(original, screening);
  return { ...made, text: made.text.replace(DANGEROUS, (word) => (word.startsWith('%') ? word : defused(word))) };
}
