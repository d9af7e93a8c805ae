// A component as the search uses it: its molecular transform on the backend, and what is expected of it.
import type { AnalysisContext } from '../../job/analysis.js';
import { sum } from '../../numeric/linalg.js';
import type { DeviceArray } from '../../runtime/device-array.js';
import { transformBody, type Body, type Pose } from '../placement/body.js';
import { molecularTransformEngine, normaliseTransformEngine } from '../placement/engines.js';
import type { Placed } from '../placement/joint.js';
import type { ReflectionData } from '../reflections.js';
import { likelyCopies, solventContent, type Component } from './component.js';

export interface SearchBody extends Component {
  body: Body;
  /** The normalised intensities of its transform, which the rotation function samples. */
  intensities: DeviceArray<'u8'>;
  /** Its σA at low resolution and its coordinate error, until a placed copy refines them. */
  prior: Pick<Pose, 'strength' | 'rms'>;
}

/** One copy of a component, in its place. */
export interface Copy extends Placed {
  component: SearchBody;
  /** Whether a pseudo-translation put it beside another. The search's data have had such copies taken out. */
  isPartner?: boolean;
}

/** In ångströms: typical of a homologue with about half its residues identical. */
const USUAL_ERROR = 0.9;
/** Whatever the models lack is taken to fill the cell to this share, which leaves the usual solvent. */
const USUAL_PACKING = 0.4;
/** Even a complete model lacks the waters and ions, and so explains only this share of the scattering. */
const MODELLED_SHARE = 0.9;

/** In daltons: all that the asymmetric unit is likely to hold, whether or not there is a model of it. */
function likelyContent(data: ReflectionData, components: readonly Component[]): number {
  const copies = likelyCopies(data, components);
  const modelled = sum(components.map(({ mass }, i) => mass * copies[i]));
  const packing = 1 - solventContent(data, modelled);
  return modelled * Math.max(1, USUAL_PACKING / packing);
}

/** The transforms reach `dMin`. The caller frees each `body.transform` and `intensities`. */
export async function loadSearchBodies(
  { runtime }: Pick<AnalysisContext, 'runtime'>,
  components: readonly Component[],
  data: ReflectionData,
  { dMin, rms }: { dMin: number; rms?: number },
): Promise<SearchBody[]> {
  const content = likelyContent(data, components);
  const load = async (component: Component): Promise<SearchBody> => {
    const body = await transformBody(runtime, component.atoms, component.outline, dMin, data.radiation);
    const { shape, limit, transform, power } = body;
    const { intensities } = await runtime.call(normaliseTransformEngine, { shape, limit }, { transform, power });
    const strength = Math.sqrt((MODELLED_SHARE * component.mass) / content);
    return { ...component, body, intensities, prior: { strength, rms: rms ?? component.error ?? USUAL_ERROR } };
  };
  const bodies = await Promise.all(components.map(load));
  const power = Float32Array.from(bodies.flatMap(({ body }) => [...body.power]));
  await runtime.checkpoint('molecular transforms', molecularTransformEngine, { power });
  return bodies;
}
