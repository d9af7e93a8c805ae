// What the summary and the report say of panels that refinement has moved.
import { norm } from '../../numeric/vec3.js';
import { fixed } from '../../report/numbers.js';
import type { PanelShift } from './result-schemas.js';

/** One fact, or none if no panel has moved. */
export function panelFacts(shifts: readonly PanelShift[]): [string, string][] {
  if (shifts.length === 0) return [];
  const slide = Math.max(...shifts.map(({ shift: [x, y] }) => norm([x, y, 0])));
  const turn = Math.max(...shifts.map(({ turn: [, , aboutNormal] }) => Math.abs(aboutNormal)));
  return [
    ['Panels', `refined singly: moved in their planes by up to ${fixed(slide, 2)} pixels and ${fixed(turn, 2)}°`],
  ];
}
