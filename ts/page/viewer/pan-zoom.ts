// Which part of an image a canvas shows, and the gestures and keys that change it.

export type Point = [x: number, y: number];

/** In CSS pixels for each of the image's: enough to print a pixel's count in it. */
const MOST_SCALE = 64;
const ZOOM_STEP = 1.5;
/** An arrow key moves the image by this many CSS pixels. */
const PAN_STEP = 60;
/** The wheel's travel, in pixels, that doubles the scale. */
const WHEEL_DOUBLING = 250;
const LINE_PIXELS = 16;

const ARROWS: Record<string, Point> = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };

export class PanZoom {
  /** The point of the image in the middle of the canvas. */
  centre: Point = [0, 0];
  /** 1 shows the whole image. */
  private zoom = 1;
  private size: Point = [1, 1];
  private readonly pointers = new Map<number, Point>();

  constructor(
    private readonly canvas: HTMLCanvasElement,
    private readonly onChange: () => void,
  ) {
    canvas.addEventListener('pointerdown', (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.pointers.set(event.pointerId, [event.offsetX, event.offsetY]);
    });
    canvas.addEventListener('pointermove', (event) => this.drag(event));
    for (const type of ['pointerup', 'pointercancel'] as const)
      canvas.addEventListener(type, ({ pointerId }) => this.pointers.delete(pointerId));
    canvas.addEventListener('dblclick', ({ offsetX, offsetY }) => this.zoomBy(2, [offsetX, offsetY]));
    canvas.addEventListener('wheel', (event) => this.wheel(event), { passive: false });
    canvas.addEventListener('keydown', (event) => this.key(event));
    new ResizeObserver(onChange).observe(canvas);
  }

  /** CSS pixels for each of the image's. */
  get scale(): number {
    return this.zoom * this.wholeScale;
  }

  /** An image of the same size keeps the view, so that a spot can be followed from frame to frame. */
  setImage(width: number, height: number): void {
    if (width === this.size[0] && height === this.size[1]) return;
    this.size = [width, height];
    this.showWhole();
  }

  showWhole(): void {
    this.zoom = 1;
    this.moveTo([this.size[0] / 2, this.size[1] / 2]);
  }

  step(direction: 1 | -1): void {
    this.zoomBy(direction > 0 ? ZOOM_STEP : 1 / ZOOM_STEP, this.middle);
  }

  toImage([x, y]: Point): Point {
    const { centre, middle, scale } = this;
    return [centre[0] + (x - middle[0]) / scale, centre[1] + (y - middle[1]) / scale];
  }

  private get wholeScale(): number {
    return Math.min(this.canvas.clientWidth / this.size[0], this.canvas.clientHeight / this.size[1]);
  }

  private get middle(): Point {
    return [this.canvas.clientWidth / 2, this.canvas.clientHeight / 2];
  }

  private moveTo(centre: Point): void {
    this.centre = centre.map((value, axis) => Math.min(Math.max(value, 0), this.size[axis])) as Point;
    this.onChange();
  }

  private panBy([dx, dy]: Point): void {
    this.moveTo([this.centre[0] - dx / this.scale, this.centre[1] - dy / this.scale]);
  }

  /** The image stays where it is under `fixed`. */
  private zoomBy(factor: number, fixed: Point): void {
    const before = this.toImage(fixed);
    this.zoom = Math.max(1, Math.min(this.zoom * factor, MOST_SCALE / this.wholeScale));
    const after = this.toImage(fixed);
    this.moveTo([this.centre[0] + before[0] - after[0], this.centre[1] + before[1] - after[1]]);
  }

  /** With two fingers, the image follows the point between them. */
  private drag({ pointerId, offsetX, offsetY }: PointerEvent): void {
    const from = this.pointers.get(pointerId);
    if (!from) return;
    const to: Point = [offsetX, offsetY];
    this.pointers.set(pointerId, to);
    const other = [...this.pointers].find(([id]) => id !== pointerId)?.[1];
    const share = 1 / this.pointers.size;
    this.panBy([share * (to[0] - from[0]), share * (to[1] - from[1])]);
    if (other)
      this.zoomBy(distance(to, other) / distance(from, other), [(to[0] + other[0]) / 2, (to[1] + other[1]) / 2]);
  }

  /** Until the canvas is clicked, the wheel scrolls the page. A touchpad's pinch comes as the wheel with Ctrl. */
  private wheel(event: WheelEvent): void {
    if (document.activeElement !== this.canvas && !event.ctrlKey) return;
    event.preventDefault();
    const travel = event.deltaY * (event.deltaMode === event.DOM_DELTA_PIXEL ? 1 : LINE_PIXELS);
    const factor = 1 + Math.abs(travel) / WHEEL_DOUBLING;
    this.zoomBy(travel < 0 ? factor : 1 / factor, [event.offsetX, event.offsetY]);
  }

  private key(event: KeyboardEvent): void {
    const { key } = event;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (key in ARROWS) this.panBy([PAN_STEP * ARROWS[key][0], PAN_STEP * ARROWS[key][1]]);
    else if (key === '+' || key === '=') this.step(1);
    else if (key === '-') this.step(-1);
    else if (key === '0') this.showWhole();
    else return;
    event.preventDefault();
  }
}

/** At least a pixel, as it divides. */
function distance([ax, ay]: Point, [bx, by]: Point): number {
  return Math.max(1, Math.sqrt((ax - bx) * (ax - bx) + (ay - by) * (ay - by)));
}
