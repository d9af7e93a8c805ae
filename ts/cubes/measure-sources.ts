// Takes each source in turn through its cutout, its measurements and its files.
import type { AnalysisContext } from '../job/analysis.js';
import { type Box, grown, overlapsAmong, type Triple, triple, volume } from './box.js';
import { type Cutout, cutOut, drawMask, MAX_SOURCE_VOXELS } from './cutout.js';
import type { Detection } from './link.js';
import { measure, project } from './measure.js';
import { FieldProducts, sourceFiles } from './products.js';
import { MOST_SHOWN, type Spectrum } from './report.js';
import type { Source } from './result-schemas.js';
import type { Input } from './sections.js';

/** The sources that are being read, or written, while one is measured. */
const OVERLAP = 8;

interface Settings {
  /** Those that the detections refer to. */
  runs: Int32Array;
  growth: Triple;
  /** In pixels. */
  beam: number;
  reliability?(score: number): number;
  cubelets: boolean;
}

export async function measureSources(
  context: AnalysisContext,
  input: Input,
  kept: readonly Detection[],
  { runs, growth, beam, reliability, cubelets }: Settings,
): Promise<{ catalogue: Source[]; spectra: Spectrum[]; field: FieldProducts }> {
  const { cube } = input;
  // Room for the grown mask, and around it for measuring the noise.
  const boxOf = (detection: Detection): Box =>
    grown(
      detection,
      triple((i) => growth[i] + (i < 2 ? Math.ceil(2 * beam) : 5)),
      cube.size,
    );
  const reaching = overlapsAmong(kept.map((detection) => grown(detection, growth, cube.size)));
  const field = new FieldProducts(cube);
  const [catalogue, spectra]: [Source[], Spectrum[]] = [[], []];
  const reading: Promise<Cutout>[] = [];
  const writing: Promise<unknown>[] = [];
  const isLarge = ({ size }: Box): boolean => volume(size) > MAX_SOURCE_VOXELS / 64;
  for (const [n, detection] of kept.entries()) {
    for (const next of kept.slice(n + reading.length, n + OVERLAP)) {
      if (reading.length > 0 && isLarge(next)) break;
      reading.push(cutOut(context.runtime, input, boxOf(next)));
      // A failure is reported when its turn comes.
      reading.at(-1)!.catch(() => {});
    }
    const cutout = await reading.shift()!;
    const touches = drawMask(
      cutout,
      runs,
      reaching(cutout).map((other) => kept[other]),
      detection,
      growth,
    );
    const projections = project(cutout);
    context.progress('measuring sources', n + 1, kept.length);
    // A filter can fire inside a blank region, next to something bright.
    if (projections.runs.length === 0) continue;
    const id = catalogue.length + 1;
    const measured = measure(cube, cutout, projections);
    catalogue.push({
      id,
      ...measured,
      score: detection.peak,
      reliability: reliability?.(detection.peak) ?? null,
      flags: measured.flags + 8 * Number(touches),
    });
    field.add(id, cutout, projections);
    if (id <= MOST_SHOWN) spectra.push({ firstChannel: cutout.origin[2], values: projections.spectrum });
    if (!cubelets) continue;
    const files = Object.entries(sourceFiles(cube, cutout, projections));
    writing.push(Promise.all(files.map(([name, content]) => context.write(`cubelets/${id}_${name}`, content))));
    writing.at(-1)!.catch(() => {});
    if (isLarge(detection)) await Promise.all(writing.splice(0));
    else if (writing.length > OVERLAP) await writing.shift();
  }
  await Promise.all(writing);

  return { catalogue, spectra, field };
}
