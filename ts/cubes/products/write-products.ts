// Measures the sources, and makes their files and those of the field.
import type { AnalysisContext, OutputName } from '../../job/analysis.js';
import { volume } from '../box.js';
import { fluxScale } from '../fits/flux-scale.js';
import { type Masked, measureSources } from '../measuring/measure-sources.js';
import type { SourceOptions } from '../options.js';
import { MOST_SHOWN, sourceSection } from '../report/source-section.js';
import type { Section } from '../../report/report.js';
import type { Source } from '../result-schemas.js';
import type { Scene } from '../sources/scene.js';
import { catalogueFiles } from './catalogue.js';
import { CUBELET_FILES, cubeletFiles, cubeletOf } from './cubelets.js';
import { FieldProducts } from './field.js';
import { SOFIA_BASE, SOFIA_CUBELET_FILES, SOFIA_FIELD_FILES, SofiaProducts } from './sofia-names.js';

export const PRODUCT_NAMES: OutputName[] = [
  { pattern: /^(catalogue\.(csv|xml)|mask\.fits(\.gz)?|moment[012]\.fits)$/ },
  { pattern: SOFIA_FIELD_FILES },
  { folder: 'cubelets', pattern: CUBELET_FILES },
  { folder: `${SOFIA_BASE}_cubelets`, pattern: SOFIA_CUBELET_FILES },
];

/** So many sources' files may be waiting to be written, unless one has more voxels than this. */
const WAITING_SOURCES = 8;
const LARGE_VOXELS = 1 << 22;

export interface Products {
  catalogue: Source[];
  fluxUnit: string;
  files: Record<string, Uint8Array | string>;
  /** The moment 0 map, as plain sums. */
  map: Float64Array;
  /** For the report, of the strongest sources. */
  sections: Section[];
}

export async function writeProducts(
  context: AnalysisContext,
  scene: Scene,
  sources: readonly Masked[],
  options: SourceOptions,
): Promise<Products> {
  const cube = scene.input.whole;
  const writesCubelets = options.cubelets !== 'none';
  const field = new FieldProducts(cube);
  const sofia = new SofiaProducts(cube);
  const scores = sources.map(({ candidate }) => candidate?.score ?? Infinity).sort((a, b) => b - a || 0);
  const catalogue: Source[] = [];
  const sections: Section[] = [];
  const writing: Promise<unknown>[] = [];
  const write = (prefix: string, files: Record<string, Uint8Array | string>): Promise<void>[] =>
    Object.entries(files).map(([name, content]) => context.write(prefix + name, content));
  for await (const measured of measureSources(scene, sources, options.distance)) {
    const { source, cutout } = measured;
    context.progress('measuring sources', catalogue.push(source), sources.length);
    field.add(measured);
    sofia.add(measured);
    const isStrong = source.reliability === null || Math.abs(source.score) >= (scores[MOST_SHOWN - 1] ?? 0);
    const isShown = isStrong && sections.length < MOST_SHOWN;
    if (!isShown && !writesCubelets) continue;
    const cubelet = cubeletOf(cube, measured);
    if (isShown) sections.push(sourceSection(cube, cubelet));
    if (!writesCubelets) continue;
    const own = cubeletFiles(cube, cubelet);
    const written = Promise.all([
      ...write(`cubelets/${source.id}_`, own),
      ...write(`${SOFIA_BASE}_cubelets/${SOFIA_BASE}_${source.id}_`, sofia.cubeletFiles(cubelet, own)),
    ]);
    // A failure is reported when its turn comes.
    written.catch(() => {});
    writing.push(written);
    if (volume(cutout.size) > LARGE_VOXELS) await Promise.all(writing.splice(0));
    else if (writing.length > WAITING_SOURCES) await writing.shift();
  }
  await Promise.all(writing);

  const fluxUnit = fluxScale(cube, cube.size[2] >> 1).unit;
  const images = field.files();
  const files = {
    ...catalogueFiles(cube, fluxUnit, catalogue),
    ...sofia.catalogueFiles(),
    ...images,
    ...(writesCubelets && sofia.fieldFiles(field, images)),
  };
  return { catalogue, fluxUnit, files, map: field.sums.map, sections };
}
