// Writes the master file of an NXmx data set, through the HDF5 library.
import type { Group } from 'h5wasm';
import { group, nexusFile } from '../../../io/hdf5/nexus-writer.js';
import type { Vec3 } from '../../../numeric/vec3.js';
import { type SweepGeometry, solePanel } from '../../experiment.js';
import { beamCentreOf, detectorDistance } from '../placement.js';
import { materialOf } from '../sensor.js';
import { axisAndAngle } from './cbf-writer.js';
import { turnAround } from './nexus.js';

export interface MasterContents {
  geometry: SweepGeometry;
  /** Each holds /data. */
  dataFiles: readonly string[];
  bitDepth: number;
  saturation: number;
  mask: Uint32Array;
}

function transformation(
  parent: Group,
  name: string,
  step: { units: 'mm' | 'deg'; values: number[]; vector: Vec3; offset?: Vec3; on: string },
): void {
  const dataset = parent.create_dataset({ name, data: Float64Array.from(step.values) });
  dataset.create_attribute('transformation_type', step.units === 'mm' ? 'translation' : 'rotation');
  dataset.create_attribute('units', step.units);
  dataset.create_attribute('vector', Float64Array.from(turnAround(step.vector)));
  dataset.create_attribute('offset', Float64Array.from(turnAround(step.offset ?? [0, 0, 0])));
  dataset.create_attribute('offset_units', 'mm');
  dataset.create_attribute('depends_on', step.on);
}

function writeDetector(instrument: Group, { geometry, bitDepth, saturation, mask }: MasterContents): void {
  const { width, height, pixelSize, origin, fast, slow, sensorThickness, sensorAttenuation } = solePanel(
    geometry.detector,
  );
  const [beamX, beamY] = beamCentreOf(geometry.detector) ?? [0, 0];
  const material = sensorThickness > 0 ? materialOf(sensorAttenuation, geometry.beam.wavelength) : 'Si';
  const [carriage, corner] = ['transformations/z', 'module/module_offset'].map(
    (path) => `/entry/instrument/detector/${path}`,
  );
  const detector = group(instrument, 'detector', 'NXdetector', {
    description: 'simulated by isobit',
    depends_on: carriage,
    beam_center_x: [beamX, 'pixel'],
    beam_center_y: [beamY, 'pixel'],
    distance: [detectorDistance(geometry.detector), 'mm'],
    x_pixel_size: [pixelSize[0], 'mm'],
    y_pixel_size: [pixelSize[1], 'mm'],
    sensor_material: material === 'Si' ? 'Silicon' : material,
    sensor_thickness: [sensorThickness, 'mm'],
    count_time: [0.01, 's'],
    bit_depth_image: bitDepth,
    bit_depth_readout: bitDepth,
    saturation_value: saturation,
  });
  group(detector, 'detectorSpecific', 'NXcollection', { nimages: geometry.scan.frames });
  detector.create_dataset({
    name: 'pixel_mask',
    data: mask,
    shape: [height, width],
    chunks: [height, width],
    compression: 'gzip',
  });
  transformation(group(detector, 'transformations', 'NXtransformations'), 'z', {
    units: 'mm',
    values: [-origin[2]],
    vector: [0, 0, -1],
    on: '.',
  });
  const module = group(detector, 'module', 'NXdetector_module', {
    data_origin: Int32Array.of(0, 0),
    data_size: Int32Array.of(height, width),
  });
  transformation(module, 'module_offset', {
    units: 'mm',
    values: [0],
    vector: [-1, 0, 0],
    offset: [origin[0], origin[1], 0],
    on: carriage,
  });
  transformation(module, 'fast_pixel_direction', { units: 'mm', values: [pixelSize[0]], vector: fast, on: corner });
  transformation(module, 'slow_pixel_direction', { units: 'mm', values: [pixelSize[1]], vector: slow, on: corner });
}

function writeSample(entry: Group, { goniometer, scan }: SweepGeometry): void {
  const folder = '/entry/sample/transformations';
  const sample = group(entry, 'sample', 'NXsample', { name: 'simulated crystal', depends_on: `${folder}/phi` });
  const starts = Array.from({ length: scan.frames }, (_, frame) => scan.start + frame * scan.step);
  const axes = group(sample, 'transformations', 'NXtransformations', {
    omega_end: [Float64Array.from(starts, (start) => start + scan.step), 'deg'],
  });
  const mount = axisAndAngle(goniometer.mounting);
  transformation(axes, 'omega', { units: 'deg', values: starts, vector: goniometer.axis, on: '.' });
  transformation(axes, 'phi', { units: 'deg', values: [mount.angle], vector: mount.axis, on: `${folder}/omega` });
}

export function nxmxMaster(contents: MasterContents): Promise<Uint8Array> {
  const { beam } = contents.geometry;
  return nexusFile((file) => {
    const entry = group(file, 'entry', 'NXentry', {
      definition: 'NXmx',
      start_time: '2000-01-01T00:00:00Z',
      end_time_estimated: '2000-01-01T00:00:00Z',
    });
    const data = group(entry, 'data', 'NXdata');
    contents.dataFiles.forEach((name, i) =>
      data.create_external_link(name, '/data', `data_${String(i + 1).padStart(6, '0')}`),
    );
    group(entry, 'source', 'NXsource', { name: 'isobit' });
    const instrument = group(entry, 'instrument', 'NXinstrument', { name: 'isobit' });
    group(instrument, 'beam', 'NXbeam', {
      incident_wavelength: [beam.wavelength, 'angstrom'],
      incident_polarization_stokes: Float64Array.of(1, 2 * beam.polarisationFraction - 1, 0, 0),
    });
    writeDetector(instrument, contents);
    writeSample(entry, contents.geometry);
  });
}
