// Geomview's OFF files: a count of corners and of faces, the corners, and then each face as a list of them.
import { InputError } from '../../base/errors.js';
import type { Vec3 } from '../../numeric/vec3.js';

/** Each face's corners, in their order around it. */
export function parseOff(text: string, path: string): Vec3[][] {
  const lines = text
    .split(/\r\n?|\n/)
    .map((content, i) => ({ line: i + 1, words: content.replace(/#.*/, '').trim().split(/\s+/) }))
    .filter(({ words }) => words[0] !== '');
  // In COFF and NOFF, a colour or a normal follows each corner.
  const kind = lines[0]?.words.shift() ?? '';
  if (!/^C?N?OFF$/.test(kind)) throw new InputError(`${path}: an OFF file starts with "OFF"`);
  const [counts, ...rows] = lines
    .filter(({ words }) => words.length > 0)
    .map(({ line, words }) => ({ place: `${path}, line ${line}`, values: words.map(Number) }));
  const [cornerCount, faceCount] = counts?.values ?? [];
  if (!Number.isInteger(cornerCount) || !Number.isInteger(faceCount) || cornerCount < 3 || faceCount < 1)
    throw new InputError(`${counts?.place ?? path}: expected the numbers of corners and of faces`);
  if (rows.length !== cornerCount + faceCount)
    throw new InputError(
      `${counts.place}: counts ${cornerCount} corners and ${faceCount} faces, but ${rows.length} lines follow`,
    );
  const corners = rows.slice(0, cornerCount).map(({ place, values }): Vec3 => {
    if ((kind === 'OFF' ? values.length !== 3 : values.length < 3) || !values.every(Number.isFinite))
      throw new InputError(`${place}: a corner is three numbers`);
    return [values[0], values[1], values[2]];
  });
  return rows.slice(cornerCount).map(({ place, values: [count, ...rest] }) => {
    // A colour may follow.
    const face = rest.slice(0, count).map((index) => corners[index]);
    if (count < 3 || face.length !== count || !face.every(Boolean))
      throw new InputError(
        `${place}: a face is a count from 3, and so many corners numbered from 0 to ${cornerCount - 1}`,
      );
    return face;
  });
}
