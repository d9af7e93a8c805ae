// What `trace` writes to result.json.
import type { Parameters } from '../instr/read-instr.js';
import type { ScanPoint } from './monitor-files.js';
import type { MonitorTotal } from './reading.js';

export interface TraceResult {
  instrument: string;
  rays: number;
  /** These and the monitors are those of a scan's last point. */
  parameters: Parameters;
  monitors: Record<string, MonitorTotal>;
  scan?: { parameters: string[]; points: ScanPoint[] };
}
