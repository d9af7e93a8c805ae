// The instrument from above and from the side.
import type { Vec3 } from '../../numeric/vec3.js';
import type { Plot, Series } from '../../report/report.js';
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

/** A plot's width over its height. */
const ASPECT = 1.75;

function closeUp(samples: readonly Station[], axis: number): Plot {
  const caption = 'To scale. Each body is drawn whole, whether it is added or cut away.';
  const plot = view(`The sample from ${axis ? 'the side' : 'above'}`, samples, axis, caption);
  const series = plot.series.map((each) => ({ ...each, name: undefined }));
  const [[left, right], [bottom, top]] = (['x', 'y'] as const).map((key) => {
    const values = series.flatMap((each) => Array.from(each[key])).filter(Number.isFinite);
    return [values.reduce((a, b) => Math.min(a, b)), values.reduce((a, b) => Math.max(a, b))];
  });
  const half = 0.55 * Math.max(top - bottom, (right - left) / ASPECT);
  const x = { ...plot.x, min: (left + right) / 2 - ASPECT * half, max: (left + right) / 2 + ASPECT * half };
  const y = { ...plot.y, min: (bottom + top) / 2 - half, max: (bottom + top) / 2 + half };
  return { ...plot, x, y, series, labels: [] };
}

export function drawingOf(stations: readonly Station[]): Plot[] {
  const shown = stations.filter(({ component }) => component.trace);
  const samples = shown.filter((station) => kindOf(station) === 'Sample' && station.component.outline);
  const whole = ['From above', 'From the side'].map((title, axis) =>
    view(title, shown, axis, 'The two axes have different scales.'),
  );
  return samples.length > 0 ? [...whole, closeUp(samples, 0), closeUp(samples, 1)] : whole;
}
