// What result.json holds for `trace`.
// Analyses import only the types, so no run loads the schemas.
import * as z from 'zod';

export const MonitorTotal = z
  .object({
    intensity: z.number(),
    error: z.number(),
    count: z.number(),
    mean: z
      .array(z.number().nullable())
      .describe("Along each axis, weighted by intensity, from the bins' centres. Null where nothing arrived."),
    deviation: z.array(z.number().nullable()),
  })
  .describe('In neutrons a second. `count` is the rays.');
export type MonitorTotal = z.infer<typeof MonitorTotal>;

export const Loss = z
  .object({
    name: z.string(),
    type: z.string(),
    intensity: z.number(),
    error: z.number(),
    count: z.number(),
    lost: z
      .number()
      .nullable()
      .describe('The share of the arriving intensity that does not leave. Null where none arrives.'),
  })
  .describe('The beam that leaves a component or a GROUP.');
export type Loss = z.infer<typeof Loss>;

export const Trial = z.object({ parameters: z.record(z.string(), z.number()), merit: z.number().nullable() });
export type Trial = z.infer<typeof Trial>;

export const ScanPoint = z.object({
  parameters: z.record(z.string(), z.union([z.string(), z.number()])),
  monitors: z.record(z.string(), MonitorTotal),
  losses: z.array(Loss).optional(),
});
export type ScanPoint = z.infer<typeof ScanPoint>;

export const TraceResult = z.object({
  instrument: z.string(),
  rays: z.number(),
  parameters: z
    .record(z.string(), z.union([z.string(), z.number()]))
    .describe("These and the monitors are those of a scan's last point."),
  monitors: z.record(z.string(), MonitorTotal),
  losses: z.array(Loss).optional(),
  scan: z
    .object({ parameters: z.array(z.string()), points: z.array(ScanPoint), grid: z.boolean().optional() })
    .optional(),
  optimum: z
    .object({ formula: z.string(), best: Trial, trials: z.array(Trial) })
    .describe('The rest of the result is a run at the best trial.')
    .optional(),
});
export type TraceResult = z.infer<typeof TraceResult>;
