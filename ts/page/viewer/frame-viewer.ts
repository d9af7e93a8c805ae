// The frame viewer: its controls, and the frame that they ask for.
import type { FrameView } from '../../diffraction/frame-views.js';
import { inverseSpacings } from '../../diffraction/images/ice-rings.js';
import { MASKED, SATURATED } from '../../diffraction/images/sweep.js';
import { exp } from '../../numeric/math.js';
import { byId, make } from '../elements.js';
import type { SweepListing } from '../job.js';
import { FrameImage } from './frame-image.js';
import { drawOverlays, type Layer } from './overlays.js';
import { PanZoom, type Point } from './pan-zoom.js';

/** The steps of the contrast's slider that make a factor of e. */
const CONTRAST_STEPS = 10;
const FRAME_KEYS: Record<string, number> = { PageUp: -1, PageDown: 1 };

const switchOf = (layer: Layer): HTMLInputElement => byId(`show-${layer}`);

function describePixel({ width, height, pixels, instrument }: FrameView, [x, y]: Point): string {
  if (!(x >= 0 && x < width && y >= 0 && y < height)) return '';
  const value = pixels[Math.floor(y) * width + Math.floor(x)];
  const counts = { [MASKED]: 'masked', [SATURATED]: 'saturated' }[value] ?? `${value} count${value === 1 ? '' : 's'}`;
  const inverse = instrument ? inverseSpacings(instrument, [x], [y])[0] : 0;
  return `x ${x.toFixed(1)}, y ${y.toFixed(1)}: ${counts}${inverse > 0 ? `, ${(1 / inverse).toFixed(2)} Å` : ''}`;
}

function showLegend({ found, predicted, rings }: FrameView): void {
  const captions: Record<Layer, string | false> = {
    found: `${found.x.length} found`,
    predicted: predicted !== undefined && `${predicted.x.length} predicted`,
    rings: rings.length > 0 && 'resolution rings',
  };
  for (const [layer, caption] of Object.entries(captions)) {
    const label = switchOf(layer as Layer).closest('label')!;
    label.hidden = !caption;
    label.querySelector('span')!.textContent = caption || '';
  }
}

export class FrameViewer {
  private readonly canvas = byId<HTMLCanvasElement>('canvas');
  private readonly sweep = byId<HTMLSelectElement>('sweep');
  private readonly frame = byId<HTMLInputElement>('frame');
  private readonly panZoom = new PanZoom(this.canvas, () => this.drawSoon());
  private sweeps: SweepListing[] = [];
  private shown?: { view: FrameView; image: FrameImage };
  /** Where the pointer is on the canvas. Without one, the middle is described. */
  private pointer?: Point;
  private loading?: Promise<void>;
  private isDrawPending = false;

  constructor(private readonly fetchFrame: (sweep: number, frame: number) => Promise<FrameView>) {
    const { canvas, panZoom } = this;
    this.sweep.addEventListener('change', () => this.openSweep());
    this.frame.addEventListener('input', () => this.load());
    for (const id of ['contrast', 'layers']) byId(id).addEventListener('input', () => this.drawSoon());
    byId('zoom-in').addEventListener('click', () => panZoom.step(1));
    byId('zoom-out').addEventListener('click', () => panZoom.step(-1));
    byId('zoom-whole').addEventListener('click', () => panZoom.showWhole());
    canvas.addEventListener('pointermove', ({ offsetX, offsetY }) => this.pointAt([offsetX, offsetY]));
    canvas.addEventListener('pointerleave', () => this.pointAt(undefined));
    canvas.addEventListener('keydown', (event) => {
      if (!(event.key in FRAME_KEYS)) return;
      event.preventDefault();
      this.frame.valueAsNumber += FRAME_KEYS[event.key];
      void this.load();
    });
  }

  async show(sweeps: SweepListing[], withSpots: boolean): Promise<void> {
    await this.loading;
    switchOf('found').checked = withSpots;
    this.sweeps = sweeps;
    this.sweep.replaceChildren(...sweeps.map(({ name }) => make('option', {}, name)));
    this.sweep.hidden = sweeps.length < 2;
    await this.openSweep();
    byId('viewer').hidden = false;
    this.panZoom.showWhole();
  }

  private openSweep(): Promise<void> {
    Object.assign(this.frame, { max: this.sweeps[this.sweep.selectedIndex].frames, value: 1 });
    return this.load();
  }

  /** One frame is read at a time. Those that the slider passes meanwhile are skipped. */
  private load(): Promise<void> {
    byId('frame-number').textContent = `${this.frame.value} of ${this.frame.max}`;
    return (this.loading ??= this.loadLatest().finally(() => (this.loading = undefined)));
  }

  private async loadLatest(): Promise<void> {
    const wanted = (): [number, number] => [this.sweep.selectedIndex, this.frame.valueAsNumber - 1];
    for (let loaded: number[] = []; loaded.join() !== wanted().join();) {
      loaded = wanted();
      try {
        const view = await this.fetchFrame(...wanted());
        this.shown = { view, image: new FrameImage(view.width, view.height, view.pixels) };
        this.panZoom.setImage(view.width, view.height);
        showLegend(view);
      } catch (error) {
        this.shown = undefined;
        byId('readout').textContent = (error as Error).message;
      }
      this.drawSoon();
    }
  }

  private pointAt(pointer: Point | undefined): void {
    this.pointer = pointer;
    const { shown, panZoom } = this;
    if (shown)
      byId('readout').textContent = describePixel(shown.view, pointer ? panZoom.toImage(pointer) : panZoom.centre);
  }

  private drawSoon(): void {
    if (this.isDrawPending) return;
    this.isDrawPending = true;
    requestAnimationFrame(() => {
      this.isDrawPending = false;
      this.draw();
    });
  }

  private draw(): void {
    const { canvas, shown, panZoom } = this;
    const { clientWidth: width, clientHeight: height } = canvas;
    Object.assign(canvas, {
      width: Math.round(width * devicePixelRatio),
      height: Math.round(height * devicePixelRatio),
    });
    if (!shown || width === 0) return;
    const pen = canvas.getContext('2d')!;
    const { scale } = panZoom;
    const corner = panZoom.toImage([0, 0]);
    const shades = pen.createImageData(canvas.width, canvas.height);
    const contrast = exp(byId<HTMLInputElement>('contrast').valueAsNumber / CONTRAST_STEPS);
    shown.image.paint(shades, corner, 1 / (scale * devicePixelRatio), contrast);
    pen.putImageData(shades, 0, 0);
    pen.scale(devicePixelRatio, devicePixelRatio);
    drawOverlays({ pen, width, height, corner, scale }, shown.view, (layer) => switchOf(layer).checked);
    this.pointAt(this.pointer);
  }
}
