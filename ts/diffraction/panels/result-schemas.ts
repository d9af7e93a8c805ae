// What result.json says of panels that refinement has moved.
import * as z from 'zod';
import { vector } from '../../job/result-schemas.js';

const PanelShift = z.object({
  corner: z.tuple([z.number(), z.number()]).describe('Its first pixel in the stored frame.'),
  shift: vector.describe('Of its centre, in pixels: along its fast and slow directions, and along fast × slow.'),
  turn: vector.describe('About the same three directions, in degrees.'),
});
export type PanelShift = z.infer<typeof PanelShift>;

export const PanelShifts = z
  .array(PanelShift)
  .describe(
    'How refinement moved each panel against the whole detector. Empty unless the spots show panels out of place.',
  );
