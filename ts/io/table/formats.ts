// Files of formats that are not read, known by their first bytes so that the refusal can say what to do.

const SAVE_AS_CSV = 'Save the table as CSV, Parquet or .npy';

const FORMATS: readonly [start: RegExp, what: string, advice: string][] = [
  [/^PK\W\W/, 'a zip archive', 'Save a spreadsheet as CSV, or unzip a .npz file into a folder'],
  [/^\xd0\xcf.\xe0/s, 'an Excel workbook', SAVE_AS_CSV],
  [/^ARROW1\W/, 'an Arrow file', SAVE_AS_CSV],
  [/^SQLite format 3\W/, 'an SQLite database', SAVE_AS_CSV],
  [/^MATLAB \d\.\d MAT-file/, 'a MATLAB file', SAVE_AS_CSV],
  [/^%PDF-/, 'a PDF document', SAVE_AS_CSV],
  [/^(\xfd7zXZ|\x28\xb5\x2f\xfd)/, 'compressed with xz or Zstandard', 'Unpack it, or use gzip'],
];

/** How many bytes `foreignFormatOf` needs. */
export const MAGIC_BYTES = 32;

/** `start` has one character for each of the file's first bytes. Gives the cause of a refusal. */
export function foreignFormatOf(start: string): string | undefined {
  const format = FORMATS.find(([pattern]) => pattern.test(start));
  return format && `it is ${format[1]}. ${format[2]}`;
}
