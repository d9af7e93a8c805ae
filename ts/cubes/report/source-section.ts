// A source's part of the report: its moments 0 and 1, its spectrum and its position-velocity diagram.
import { indicesWhere, range } from '../../numeric/linalg.js';
import { fixed } from '../../report/numbers.js';
import type { Overlay, Picture, Plot, Section } from '../../report/report.js';
import { grown, placeIn } from '../box.js';
import { channelWidth, janskysPerValue } from '../fits/flux-scale.js';
import type { Cube } from '../fits/cube.js';
import { pixelArea } from '../fits/sky.js';
import { momentsOf } from '../measuring/projections.js';
import type { Cubelet } from '../products/cubelets.js';
import type { Source } from '../result-schemas.js';
import { offsetView, resampled } from './sky-picture.js';

/** The catalogue has them all. */
export const MOST_SHOWN = 100;

/** What the report plots the band against: velocity if there is one, and else frequency or channels. */
export function bandAxis({ spectral }: Cube): { label: string; unit: string; at(z: number): number } {
  const { convention, velocity, frequency } = spectral;
  if (convention)
    return {
      label: `${convention[0].toUpperCase()}${convention.slice(1)} velocity (km/s)`,
      unit: 'km/s',
      at: (z) => velocity(z)! / 1000,
    };
  if (frequency(0)) return { label: 'Frequency (MHz)', unit: 'MHz', at: (z) => frequency(z)! / 1e6 };
  return { label: 'Channel', unit: 'channels', at: (z) => z };
}

function maps(cube: Cube, { source, cutout, projections, measured }: Cubelet): Picture[] {
  const band = bandAxis(cube);
  const width = channelWidth(band.at, source.z);
  const integrated = projections.map.map((total, i) => (projections.channels[i] > 0 ? total * width : NaN));
  const speeds = momentsOf(projections, measured.sign).mean.map((k) =>
    k === k ? band.at(cutout.origin[2] + k) - band.at(source.z) : NaN,
  );
  const view = offsetView(cube.sky, grown(measured.extent, [1, 1, 0], cube.size), measured.centroid);
  const [moment0, moment1] = resampled(view, cutout, [integrated, speeds]);
  const shared = { kind: 'picture', width: view.width, height: view.height, axes: view.axes, blank: 'clear' } as const;
  const peak = integrated.reduce((most, value) => Math.max(most, measured.sign * value || 0), 0) || 1;
  const reach = (width * source.w50) / 2 || 1;
  return [
    {
      ...shared,
      title: `Moment 0 (${cube.unit} ${band.unit})`,
      values: moment0,
      colours: 'heat',
      range: measured.sign > 0 ? [0, peak] : [-peak, 0],
    },
    {
      ...shared,
      title: `Moment 1 (${band.unit} from ${Number(band.at(source.z).toPrecision(6))})`,
      values: moment1,
      colours: 'diverging',
      range: [-reach, reach],
    },
  ];
}

function sumAt(values: Float32Array, plane: number, pixels: readonly number[]): number {
  let total = 0;
  for (let i = 0; i < pixels.length; i++) total += values[plane + pixels[i]] || 0;
  return total;
}

/** The sum within the mask, and that over the mask's pixels in every channel, which shows the baseline and the noise. */
function spectrum(cube: Cube, { cutout, projections }: Cubelet): Plot {
  const { origin, size, values } = cutout;
  const band = bandAxis(cube);
  const channels = range(size[2]).map((k) => origin[2] + k);
  const pixels = indicesWhere(projections.map.length, (i) => projections.channels[i] > 0);
  const aperture = channels.map((z) => sumAt(values, placeIn(cutout, origin[0], origin[1], z), pixels));
  const inJanskys = janskysPerValue(cube, 0) !== undefined;
  const scaled = (sums: ArrayLike<number>): number[] =>
    channels.map((z, k) => sums[k] * (inJanskys ? 1000 * janskysPerValue(cube, z)! : 1));
  const x = channels.map(band.at);
  return {
    kind: 'plot',
    title: 'Spectrum',
    x: { label: band.label },
    y: { label: inJanskys ? 'Flux density (mJy)' : `Sum (${cube.unit || 'cube units'})` },
    series: [
      { name: 'In the mask', x, y: scaled(projections.spectrum), style: 'steps' },
      { name: 'In its pixels, unmasked', x, y: scaled(aperture), style: 'dashed' },
    ],
  };
}

/** The left and right ends of the mask in each row of a picture, joined into two lines of steps. */
function outlineOf(mask: Uint8Array, width: number): Overlay {
  const rows = range(mask.length / width).filter((j) => mask.subarray(j * width, (j + 1) * width).includes(1));
  const left = rows.map((j) => mask.indexOf(1, j * width) - j * width);
  const right = rows.map((j) => mask.lastIndexOf(1, (j + 1) * width - 1) + 1 - j * width);
  const twice = (values: number[]): number[] => values.flatMap((value) => [value, value]);
  const down = rows.flatMap((j) => [j, j + 1]);
  return {
    name: 'Mask',
    shape: 'path',
    x: [...twice(left), ...twice(right).reverse(), left[0]],
    y: [...down, ...down.toReversed(), down[0]],
  };
}

/** With its rows, or else its columns, in reverse order. */
function flipped<Values extends Float32Array | Uint8Array>(values: Values, width: number, flipsRows: boolean): Values {
  const turned = values.slice() as Values;
  if (flipsRows) turned.reverse();
  for (let first = 0; first < turned.length; first += width) turned.subarray(first, first + width).reverse();
  return turned;
}

function diagram(cube: Cube, { source, cutout, slice, measured }: Cubelet): Picture {
  const band = bandAxis(cube);
  const [front, back] = [-0.5, cutout.size[2] - 0.5].map((k) => band.at(cutout.origin[2] + k));
  // The top row has the highest value, and the side of a disc that has those is to the right.
  const upright = <Values extends Float32Array | Uint8Array>(values: Values): Values =>
    flipped(values, slice.length, back > front);
  const reach = (slice.length / 2) * (cube.sky.toWorld ? 3600 * Math.sqrt(pixelArea(cube.sky)) : 1);
  const [noise, peak] = [-2 * source.rms, Math.max(4 * source.rms, Math.abs(source.peak))].map(
    (value) => measured.sign * value,
  );
  return {
    kind: 'picture',
    title: `Position-velocity diagram (${cube.unit})`,
    width: slice.length,
    height: cutout.size[2],
    values: upright(slice.values),
    colours: 'heat',
    blank: 'clear',
    range: [Math.min(noise, peak), Math.max(noise, peak)],
    overlays: [outlineOf(upright(slice.mask), slice.length)],
    axes: {
      x: {
        label: `Offset along the ${measured.gradient ? 'kinematic' : 'major'} axis (${cube.sky.toWorld ? '″' : 'pixels'})`,
        min: -reach,
        max: reach,
      },
      y: { label: band.label, min: Math.min(front, back), max: Math.max(front, back) },
    },
  };
}

/** The flux as astronomers quote it, where the header allows. */
export function fluxText({ flux, fluxError, fluxKms, fluxKmsError }: Source): string {
  const [value, error] = fluxKms === null ? [flux, fluxError] : [fluxKms, fluxKmsError ?? 0];
  return `${Number(value.toPrecision(4))} ± ${Number(error.toPrecision(2))}`;
}

export function sourceSection(cube: Cube, cubelet: Cubelet): Section {
  const { id, name, flux, fluxKms, w50Velocity, w50VelocityError, hiMass, distance, kinematicAngle } = cubelet.source;
  const facts = [
    `${flux < 0 ? 'Absorption' : 'Flux'} ${fluxText(cubelet.source)}${fluxKms === null ? '' : ' Jy km/s'}`,
    w50Velocity !== null &&
      `w50 ${fixed(w50Velocity / 1000, 1)} ± ${fixed(w50VelocityError && w50VelocityError / 1000, 1)} km/s`,
    hiMass !== null && `HI mass ${hiMass.toExponential(2)} M☉ at ${fixed(distance, 1)} Mpc`,
    kinematicAngle !== null && `receding side at ${fixed(kinematicAngle, 0)}°`,
  ];
  return {
    title: `Source ${id}${name ? `: ${name}` : ''}`,
    blocks: [
      { kind: 'text', text: `${facts.filter(Boolean).join('; ')}.` },
      ...maps(cube, cubelet),
      spectrum(cube, cubelet),
      diagram(cube, cubelet),
    ],
  };
}
