// The instrument from above and from the side.
import type { Plot, Series } from '../../report/report.js';
import type { Vec3 } from '../../runtime/vec3.js';
import type { Station } from '../beamline.js';
import { outOf } from '../instrument.js';

const GAP: Vec3 = [NaN, NaN, NaN];
const KINDS = ['Optics', 'Source', 'Monitors', 'Sample', 'Choppers'];

function kindOf({ type, component }: Station): string {
  if (component.source) return 'Source';
  if (component.monitor) return 'Monitors';
  return /chopper/i.test(type) ? 'Choppers' : /^(Sample|Incoherent|PowderN|Union)/.test(type) ? 'Sample' : 'Optics';
}

function view(title: string, stations: readonly Station[], axis: number, caption: string): Plot {
  const series = KINDS.map((name): Series => {
    const points = stations
      .filter((station) => kindOf(station) === name)
      .flatMap(({ placement, component }) =>
        (component.outline ?? []).flatMap((line) => [...line.map((point) => outOf(placement, point)), GAP]),
      );
    return {
      name: points.length > 0 ? name : undefined,
      x: points.map((point) => point[2]),
      y: points.map((point) => point[axis]),
    };
  });
  const origins = stations.map(({ placement }) => placement.origin);
  const path: Series = {
    name: 'Beam',
    style: 'dashed',
    x: origins.map((origin) => origin[2]),
    y: origins.map((origin) => origin[axis]),
  };
  const labels = stations.map(({ name }, i) => ({ x: origins[i][2], y: origins[i][axis], text: name }));
  return {
    kind: 'plot',
    title,
    x: { label: 'z (m)' },
    y: { label: `${'xy'[axis]} (m)` },
    series: [...series, path],
    labels,
    caption,
  };
}

export function drawingOf(stations: readonly Station[]): Plot[] {
  const shown = stations.filter(({ component }) => component.trace);
  const caption = 'The two axes have different scales.';
  const samples = shown.filter((station) => kindOf(station) === 'Sample');
  const closeUp = (axis: number): Plot => ({
    ...view(
      `The sample from ${axis ? 'the side' : 'above'}`,
      samples,
      axis,
      `${caption} Each body is drawn whole, whether it is added or cut away.`,
    ),
    labels: [],
  });
  return [
    view('From above', shown, 0, caption),
    view('From the side', shown, 1, caption),
    ...(samples.length > 0 ? [0, 1].map(closeUp) : []),
  ];
}
