// The PILATUS 12M of beamline I23 at Diamond: 24 rows of modules on a half cylinder about the rotation axis (Wagner et al., 2016,
// doi:10.1107/S2059798316001078). Its header is that of a flat detector, so the rows' places are those of its design.
import { cos, sin } from '../../../numeric/math.js';
import { add, DEGREE, scale, type Vec3 } from '../../../numeric/vec3.js';
import { goniometerOf, turnAbout } from '../axes.js';
import type { ImageHeader, PanelPlacement } from '../header.js';
import { withPanels } from '../panels.js';

const PIXEL = 0.172;
/** In pixels. */
const ROW = { count: 24, width: 2463, height: 195, gap: 17 };
const FRAME = { width: ROW.width, height: ROW.count * (ROW.height + ROW.gap) - ROW.gap };
/** In degrees about the cylinder's axis, from straight below it towards the beam. */
const ARC = { start: -12.2, row: 7.903, gap: 0.441 };
/** In millimetres: the cylinder's radius, and from a row's corner to where it touches the cylinder beside the beam. */
const RADIUS = 250;
const CORNER = { alongFast: 184.9, alongSlow: 16.8 };
/** The beam's pixel by design. The header's `Beam_xy` shifts the detector from there. */
const DESIGN_BEAM = [1075, 2594];
/** In degrees, between the kappa and the omega axis. */
const KAPPA_TILT = 50;

/** The header's distance is how far downstream of the sample the cylinder's axis lies. */
export function pilatus12m(name: string, { distance = 0, beamCentre }: Partial<ImageHeader>): Partial<ImageHeader> {
  const [beamX, beamY] = beamCentre ?? DESIGN_BEAM;
  const centre: Vec3 = [PIXEL * (beamX - DESIGN_BEAM[0]), PIXEL * (DESIGN_BEAM[1] - beamY), -distance];
  const fast: Vec3 = [-1, 0, 0];
  const rows = Array.from({ length: ROW.count }, (_, row): PanelPlacement => {
    const angle = DEGREE * (ARC.start + ARC.row / 2 + row * (ARC.row + ARC.gap));
    const slow: Vec3 = [0, sin(angle), -cos(angle)];
    const touching = add(centre, scale([0, -cos(angle), -sin(angle)], RADIUS));
    const origin = add(touching, add(scale(fast, -CORNER.alongFast), scale(slow, -CORNER.alongSlow)));
    const { width, height, gap } = ROW;
    return { corner: [0, row * (height + gap)], width, height, pixelSize: [PIXEL, PIXEL], origin, fast, slow };
  });
  return { ...withPanels(name, FRAME, rows), distance: undefined, beamCentre: undefined };
}

/** Its kappa goniometer scans omega. The angles are in degrees. */
export function kappaMounting(phi: number, kappa: number): Pick<ImageHeader, 'mounting'> {
  const kappaAxis: Vec3 = [cos(KAPPA_TILT * DEGREE), -sin(KAPPA_TILT * DEGREE), 0];
  return {
    mounting: goniometerOf([turnAbout([1, 0, 0], phi), turnAbout(kappaAxis, kappa), turnAbout([1, 0, 0], 0)], 2)
      .mounting,
  };
}
