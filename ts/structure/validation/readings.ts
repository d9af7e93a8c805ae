// What a model's file leaves open: the radiation and its f′, what B means beside TLS groups, and occupancies on special positions.
import type { Runtime } from '../../runtime/runtime.js';
import { scaleModel, type ScaledModel } from '../agreement.js';
import { Crystal } from '../crystal.js';
import { dispersionOf } from '../dispersion.js';
import type { Radiation } from '../form-factors.js';
import type { Model } from '../model.js';
import type { FittingOptions } from '../options.js';
import type { ReflectionData } from '../reflections.js';
import { siteMultiplicities, withSitesShared } from '../special-positions.js';
import { withTlsApplied } from '../tls.js';

/** A model, the data with their radiation, and the one scaled to the other. */
export interface Reading {
  model: Model;
  data: ReflectionData;
  scaled: ScaledModel;
  /** How it differs from the files as they stand, for the user. */
  notes: string[];
}

/** The likeliest first. A model may come from another kind of experiment than the data, so X-rays are always among them. */
export function possibleRadiations({ source, atoms }: Model, { radiation }: ReflectionData): Radiation[] {
  if (radiation) return [radiation];
  const deuterated: Radiation[] = atoms.element.includes('D') ? ['neutron'] : [];
  return [...new Set<Radiation>([...(source?.radiations ?? []), ...deuterated, 'x-ray'])];
}

export async function scoreReading(runtime: Runtime, reading: Omit<Reading, 'scaled'>): Promise<Reading> {
  using crystal = await Crystal.open(runtime, reading.data);
  return { ...reading, scaled: await scaleModel(crystal, reading.model) };
}

/** The one with the lowest R-work, and of equals the first. */
async function bestOf(runtime: Runtime, first: Reading, others: Omit<Reading, 'scaled'>[]): Promise<Reading> {
  let best = first;
  for (const other of others) {
    const scored = await scoreReading(runtime, other);
    if (scored.scaled.rWork < best.scaled.rWork) best = scored;
  }
  return best;
}

/** Files often misstate whether their B includes the TLS, and keep groups that no longer fit their atoms. */
async function withBestTls(runtime: Runtime, plain: Reading): Promise<Reading> {
  const { model, data, notes } = plain;
  if (!model.tls?.length || model.atoms.u) return plain;
  const applied = (['residual', 'total'] as const).flatMap((bColumn) => {
    const expanded = withTlsApplied(model, bColumn);
    const meaning = bColumn === 'residual' ? 'are added to' : 'are taken to be included in';
    const note = `The model's TLS groups ${meaning} its B, and are written out as anisotropic atoms.`;
    return expanded ? [{ model: expanded, data, notes: [...notes, note] }] : [];
  });
  const cause = applied.length ? 'they raise R-work' : 'their selections cannot be read';
  const without = { ...plain, notes: [...notes, `The model's TLS groups are not applied, as ${cause}.`] };
  return bestOf(runtime, without, applied);
}

async function withoutOverfullSites(runtime: Runtime, reading: Reading): Promise<Reading> {
  const { model, data, notes } = reading;
  const shared = withSitesShared(model, siteMultiplicities(model, data));
  return shared ? scoreReading(runtime, { model: shared.model, data, notes: [...notes, shared.note] }) : reading;
}

/** In electrons. Without an f′ this large, no R factor would change. */
const TELLING_F_PRIME = 1;

/** A file's wavelength may be a placeholder, and near an edge the tables are rough. So f′ has to lower R-work. */
async function withBestDispersion(runtime: Runtime, plain: Reading): Promise<Reading> {
  const { model, data, notes } = plain;
  const dispersion =
    (data.radiation ?? 'x-ray') === 'x-ray' ? dispersionOf(model.atoms.element, data.file?.wavelength) : [];
  if (!dispersion.some(({ real }) => Math.abs(real) >= TELLING_F_PRIME)) return plain;
  return bestOf(runtime, plain, [{ model, notes, data: { ...data, dispersion } }]);
}

/** `given` has the first of `radiations`. */
export async function bestReading(
  runtime: Runtime,
  given: Reading,
  radiations: readonly Radiation[],
  { dispersion }: FittingOptions,
): Promise<Reading> {
  const first = await withoutOverfullSites(runtime, given);
  const others = radiations.slice(1).map((radiation) => ({ ...first, data: { ...first.data, radiation } }));
  const irradiated = await bestOf(runtime, first, others);
  return withBestTls(runtime, dispersion === 'off' ? irradiated : await withBestDispersion(runtime, irradiated));
}
