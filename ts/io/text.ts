// Bytes to text, for every text file that a user brings.

/** The encodings of a file without a byte-order mark. A mark makes it UTF-8 or UTF-16. */
const UNMARKED_ENCODINGS = ['utf-8', 'windows-1252'];

export function isAscii(bytes: Uint8Array): boolean {
  let bits = 0;
  for (let at = 0; at < bytes.length; at++) bits |= bytes[at];
  return bits < 128;
}

/** A whole file's text, without its byte-order mark. */
export async function textOfFile(bytes: Uint8Array): Promise<string> {
  // ASCII reads the same in every encoding, which saves the 0.15 s that the libraries take to start.
  if (isAscii(bytes)) return new TextDecoder().decode(bytes.slice());
  const { chardet } = await import('jschardet');
  const { legacyHookDecode } = await import('@exodus/bytes/encoding-lite.js');
  const { encoding } = chardet.detect(bytes, { includeEncodings: UNMARKED_ENCODINGS, maxBytes: bytes.length });
  return legacyHookDecode(bytes.slice(), encoding ?? 'utf-8');
}
