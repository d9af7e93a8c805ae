// A detector of two panels, against positions that are worked out by hand.
import { expect, test } from 'vitest';
import { solePanel } from '#dist/diffraction/experiment.js';
import { beamCentreOf, flipped, pixelPosition, swung, withBeamCentre } from '#dist/diffraction/images/placement.js';
import { close } from './images/support.js';

const PANEL = {
  width: 100,
  height: 40,
  pixelSize: [0.1, 0.1],
  fast: [1, 0, 0],
  sensorThickness: 0,
  sensorAttenuation: 0,
};
/** The second panel is stored below the first, 20 mm further off and upside down, and the beam meets it. */
const detector = {
  width: 100,
  height: 80,
  gain: 1,
  panels: [
    { ...PANEL, corner: [0, 0], origin: [-5, 9, -100], slow: [0, -1, 0] },
    { ...PANEL, corner: [0, 40], origin: [-3, -1, -120], slow: [0, 1, 0] },
  ],
};

test('a pixel lies on its own panel, and so does the beam', () => {
  expect(pixelPosition(detector, 10, 10)).toEqual(close([-4, 8, -100]));
  expect(pixelPosition(detector, 10, 70)).toEqual(close([-2, 2, -120]));
  expect(beamCentreOf(detector)).toEqual(close([30, 50]));
  expect(() => solePanel(detector)).toThrow(/2 panels/);
});

test('the panels move as one body', () => {
  expect(pixelPosition(swung(detector, 90), 10, 70)).toEqual(close([-2, 120, 2]));
  const slid = withBeamCentre(detector, [35, 55]);
  expect(beamCentreOf(slid)).toEqual(close([35, 55]));
  expect(pixelPosition(slid, 10, 10)).toEqual(close([-4.5, 7.5, -100]));
  for (const y of [10, 70])
    expect(pixelPosition(flipped(detector, 'both'), 90, 80 - y)).toEqual(close(pixelPosition(detector, 10, y)));
});
