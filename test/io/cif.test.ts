import { expect, test } from 'vitest';
import { cifRows, parseCif } from '#dist/io/cif.js';

test("an image's header is read as far as it goes, where a file would be refused", () => {
  const header = `_Axis.id one\r\n_axis.id 'two words' # again\r\n_note.text 'never closed\r\nloop_ _scan.id _scan.angle a 1 b . c\r\n_array.data\r\n;\r\n--CIF`;
  expect(Object.fromEntries(cifRows(header))).toMatchObject({
    axis: [{ id: 'two words' }],
    scan: [{ id: 'a', angle: '1' }, { id: 'b' }, { id: 'c' }],
  });
  expect(() => parseCif(`data_x\n${header}`, 'x')).toThrow(/line 4: a quoted value is not closed|appears twice/);
});
