// The digest by which a patch set names its workspace: that of the text which Python's json.dumps gives with sorted keys.
import { md5, sha256 } from 'hash-wasm';

const ALGORITHMS = new Map(Object.entries({ sha256, md5 }));
const STRING_OR_NUMBER = /"(?:[^"\\]|\\.)*"|-?\d[\d.eE+-]*/g;

/** Python keeps whole numbers apart from floats, and writes exponents below 10⁻⁴ and from 10¹⁶ on. */
function asPythonWrites(token: string): string {
  if (/^-?\d+$/.test(token)) return String(BigInt(token));
  const value = Number(token);
  if (value === 0) return Object.is(value, -0) ? '-0.0' : '0.0';
  if (Math.abs(value) < 1e-4 || Math.abs(value) >= 1e16) return value.toExponential().replace(/e(.)(\d)$/, 'e$10$2');
  return Number.isInteger(value) ? `${value}.0` : String(value);
}

/** Every number and string of `value` is already its own text. */
function dumped(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(dumped).join(', ')}]`;
  if (typeof value !== 'object' || value === null) return String(value);
  const entries = Object.entries(value).sort(([a], [b]) => (JSON.parse(a) < JSON.parse(b) ? -1 : 1));
  return `{${entries.map(([key, item]) => `${key}: ${dumped(item)}`).join(', ')}}`;
}

/** `text` is valid JSON. */
export async function digestsAgree(text: string, digests: Readonly<Record<string, string>>): Promise<boolean> {
  const quoted = text.replace(STRING_OR_NUMBER, (token) =>
    JSON.stringify(token[0] === '"' ? JSON.stringify(JSON.parse(token)) : asPythonWrites(token)),
  );
  const canonical = dumped(JSON.parse(quoted));
  for (const [algorithm, digest] of Object.entries(digests)) {
    const found = await ALGORITHMS.get(algorithm)?.(canonical);
    if (found !== undefined && found !== digest.toLowerCase()) return false;
  }
  return true;
}
