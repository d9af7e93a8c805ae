// A script that opens a refined model and its maps in Coot. It holds no text of the user's.
import type { Vec3 } from '../../numeric/vec3.js';

/** Not coot.py, which would hide Coot's own module. */
export const COOT_SCRIPT = 'open-in-coot.py';

/** `further` are the labels of other difference maps in maps.mtz. */
export function cootScript(centre: Vec3 | undefined, further: readonly (readonly string[])[]): string {
  const maps = [['FWT', 'PHWT'], ['DELFWT', 'PHDELWT'], ...further];
  return [
    `# In this folder, run: coot --script ${COOT_SCRIPT}`,
    'import coot',
    '',
    'coot.read_pdb("refined.pdb")',
    ...maps.map(
      ([amplitude, phase], n) =>
        `coot.make_and_draw_map("maps.mtz", "${amplitude}", "${phase}", "", 0, ${Number(n > 0)})`,
    ),
    ...(centre ? [`coot.set_rotation_centre(${centre.map((x) => x.toFixed(2)).join(', ')})`, 'coot.set_zoom(30)'] : []),
    '',
  ].join('\n');
}
