// Writes CBF files: a PILATUS header, and imgCIF axes too where that header cannot hold the geometry.
import { concatenate } from '../../../base/bytes.js';
import { acos } from '../../../numeric/math.js';
import { DEGREE, IDENTITY, norm, subtract, unit, type Mat3, type Vec3 } from '../../../numeric/vec3.js';
import { type SweepGeometry, solePanel } from '../../experiment.js';
import { beamCentreOf, detectorDistance } from '../placement.js';
import { materialOf } from '../sensor.js';
import { BINARY_BOUNDARY } from './cbf-arrays.js';

const PADDING = 4095;
const decimal = (value: number): string => String(Number(value.toFixed(10)));
const triple = (vector: Vec3): string => vector.map(decimal).join(' ');

/** A rotation matrix as its axis and its angle in degrees. */
export function axisAndAngle(m: Mat3): { axis: Vec3; angle: number } {
  const cosine = Math.max(-1, Math.min(1, (m[0] + m[4] + m[8] - 1) / 2));
  const skew: Vec3 = [m[7] - m[5], m[2] - m[6], m[3] - m[1]];
  if (norm(skew) > 1e-7) return { axis: unit(skew), angle: acos(cosine) / DEGREE };
  if (cosine > 0) return { axis: [1, 0, 0], angle: 0 };
  // Half a turn: every column of m + 1 lies along the axis.
  const i = [0, 1, 2].reduce((best, k) => (m[4 * k] > m[4 * best] ? k : best));
  return { axis: unit([m[i] + +(i === 0), m[3 + i] + +(i === 1), m[6 + i] + +(i === 2)]), angle: 180 };
}

function pilatusLines({ detector, beam, scan }: SweepGeometry, frame: number, saturation: number): string[] {
  const panel = solePanel(detector);
  const [beamX, beamY] = beamCentreOf(detector) ?? [0, 0];
  const material = materialOf(panel.sensorAttenuation, beam.wavelength);
  return [
    'Detector: simulated by isobit',
    '2000-01-01T00:00:00.000',
    `Pixel_size ${decimal(panel.pixelSize[0] * 1000)}e-6 m x ${decimal(panel.pixelSize[1] * 1000)}e-6 m`,
    ...(panel.sensorThickness > 0
      ? [`${material === 'Si' ? 'Silicon' : material} sensor, thickness ${decimal(panel.sensorThickness / 1000)} m`]
      : []),
    'Exposure_time 0.1000000 s',
    'Exposure_period 0.1000000 s',
    `Count_cutoff ${saturation} counts`,
    `Wavelength ${decimal(beam.wavelength)} A`,
    `Detector_distance ${decimal(detectorDistance(detector) / 1000)} m`,
    `Beam_xy (${decimal(beamX)}, ${decimal(beamY)}) pixels`,
    `Start_angle ${decimal(scan.start + frame * scan.step)} deg.`,
    `Angle_increment ${decimal(scan.step)} deg.`,
    `Polarization ${decimal(beam.polarisationFraction)}`,
    'Oscillation_axis X.CW',
  ];
}

function needsAxes({ detector, goniometer }: SweepGeometry): boolean {
  const panel = solePanel(detector);
  const differs = (a: Vec3, b: Vec3): boolean => norm(subtract(a, b)) > 1e-10;
  const mounted = goniometer.mounting.some((value, i) => Math.abs(value - IDENTITY[i]) > 1e-10);
  return (
    mounted ||
    detector.gain !== 1 ||
    differs(panel.fast, [1, 0, 0]) ||
    differs(panel.slow, [0, -1, 0]) ||
    differs(goniometer.axis, [1, 0, 0])
  );
}

function imgCifLines({ detector, beam, goniometer, scan }: SweepGeometry, frame: number, saturation: number): string[] {
  const loop = (category: string, items: string, ...rows: string[]): string[] => [
    'loop_',
    ...items.split(' ').map((item) => `_${category}.${item}`),
    ...rows,
    '',
  ];
  const [start, step] = [decimal(scan.start + frame * scan.step), decimal(scan.step)];
  const mount = axisAndAngle(goniometer.mounting);
  const panel = solePanel(detector);
  const [fastSize, slowSize] = panel.pixelSize.map(decimal);
  return [
    '_diffrn.id SIMULATION',
    ...loop('diffrn_source', 'diffrn_id source type', 'SIMULATION synchrotron isobit'),
    ...loop(
      'diffrn_radiation',
      'diffrn_id wavelength_id polarizn_source_ratio polarizn_source_norm',
      `SIMULATION LINE ${decimal(2 * beam.polarisationFraction - 1)} 0`,
    ),
    ...loop('diffrn_radiation_wavelength', 'id wavelength wt', `LINE ${decimal(beam.wavelength)} 1`),
    ...loop('diffrn_detector', 'diffrn_id id type number_of_axes', 'SIMULATION DETECTOR isobit 1'),
    ...loop('diffrn_detector_axis', 'detector_id axis_id', 'DETECTOR DETECTOR_Z'),
    ...loop('diffrn_detector_element', 'id detector_id', 'PANEL DETECTOR'),
    ...loop('diffrn_data_frame', 'id detector_element_id array_id binary_id', 'FRAME PANEL IMAGE 1'),
    ...loop('diffrn_measurement', 'diffrn_id id number_of_axes method', 'SIMULATION GONIOMETER 2 rotation'),
    ...loop('diffrn_measurement_axis', 'measurement_id axis_id', 'GONIOMETER OMEGA', 'GONIOMETER PHI'),
    ...loop('diffrn_scan', 'id frame_id_start frame_id_end frames', 'SCAN FRAME FRAME 1'),
    ...loop(
      'diffrn_scan_axis',
      'scan_id axis_id angle_start angle_range angle_increment displacement_start displacement_range displacement_increment',
      `SCAN OMEGA ${start} ${step} ${step} 0 0 0`,
      `SCAN PHI ${decimal(mount.angle)} 0 0 0 0 0`,
      'SCAN DETECTOR_Z 0 0 0 0 0 0',
    ),
    ...loop(
      'diffrn_scan_frame',
      'frame_id frame_number integration_time scan_id date',
      'FRAME 1 0.1 SCAN 2000-01-01T00:00:00.000',
    ),
    ...loop(
      'diffrn_scan_frame_axis',
      'frame_id axis_id angle displacement',
      `FRAME OMEGA ${start} 0`,
      `FRAME PHI ${decimal(mount.angle)} 0`,
      'FRAME DETECTOR_Z 0 0',
    ),
    ...loop(
      'axis',
      'id type equipment depends_on vector[1] vector[2] vector[3] offset[1] offset[2] offset[3]',
      `OMEGA rotation goniometer . ${triple(goniometer.axis)} . . .`,
      `PHI rotation goniometer OMEGA ${triple(mount.axis)} . . .`,
      'SOURCE general source . 0 0 1 . . .',
      'GRAVITY general gravity . 0 -1 0 . . .',
      'DETECTOR_Z translation detector . 0 0 -1 0 0 0',
      `FAST translation detector DETECTOR_Z ${triple(panel.fast)} ${triple(panel.origin)}`,
      `SLOW translation detector FAST ${triple(panel.slow)} 0 0 0`,
    ),
    ...loop(
      'array_structure_list',
      'array_id index dimension precedence direction axis_set_id',
      `IMAGE 1 ${detector.width} 1 increasing FAST`,
      `IMAGE 2 ${detector.height} 2 increasing SLOW`,
    ),
    ...loop(
      'array_structure_list_axis',
      'axis_set_id axis_id displacement displacement_increment',
      `FAST FAST 0 ${fastSize}`,
      `SLOW SLOW 0 ${slowSize}`,
    ),
    ...loop(
      'array_intensities',
      'array_id binary_id linearity gain overload undefined_value',
      `IMAGE 1 linear ${decimal(detector.gain)} ${saturation + 1} -1`,
    ),
    ...loop(
      'array_structure',
      'id encoding_type compression_type byte_order',
      'IMAGE "signed 32-bit integer" CBF_BYTE_OFFSET little_endian',
    ),
  ];
}

export function cbfFile(geometry: SweepGeometry, frame: number, saturation: number, stream: Uint8Array): Uint8Array {
  const { width, height } = geometry.detector;
  // DIALS takes the PILATUS convention only for frames that are whole modules and their gaps.
  const isPilatus = (width + 7) % 494 === 0 && (height + 17) % 212 === 0;
  const text = (lines: string[]): Uint8Array => new TextEncoder().encode(lines.map((line) => `${line}\r\n`).join(''));
  const header = text([
    '###CBF: VERSION 1.5, written by isobit',
    '',
    `data_frame_${frame + 1}`,
    '',
    `_array_data.header_convention "${isPilatus ? 'PILATUS_1.2' : 'GENERIC_MINI'}"`,
    '_array_data.header_contents',
    ';',
    ...pilatusLines(geometry, frame, saturation).map((line) => `# ${line}`),
    ';',
    '',
    ...(needsAxes(geometry) ? imgCifLines(geometry, frame, saturation) : []),
    '_array_data.data',
    ';',
    BINARY_BOUNDARY,
    'Content-Type: application/octet-stream;',
    '     conversions="x-CBF_BYTE_OFFSET"',
    'Content-Transfer-Encoding: BINARY',
    `X-Binary-Size: ${stream.length}`,
    'X-Binary-ID: 1',
    'X-Binary-Element-Type: "signed 32-bit integer"',
    'X-Binary-Element-Byte-Order: LITTLE_ENDIAN',
    `X-Binary-Number-of-Elements: ${width * height}`,
    `X-Binary-Size-Fastest-Dimension: ${width}`,
    `X-Binary-Size-Second-Dimension: ${height}`,
    `X-Binary-Size-Padding: ${PADDING}`,
    '',
  ]);
  return concatenate([
    header,
    Uint8Array.of(0x0c, 0x1a, 0x04, 0xd5),
    stream,
    new Uint8Array(PADDING),
    text(['', `${BINARY_BOUNDARY}--`, ';', '']),
  ]);
}
