// What a compiled instrument has made by the end of FINALLY, in plain values.

/** McStas's runtime starts this file. isobit writes its own. */
export const INDEX_FILE = 'mccode.sim';

/** One call of McStas's DETECTOR_OUT. */
export interface Detector {
  /** The component that made it, from 1; or 0 for the instrument's own C. */
  author: number;
  name: string;
  filename: string;
  title: string;
  axes: { label: string; symbol: string; min: number; max: number; bins: number }[];
  /** The first axis runs fastest. */
  intensity: Float64Array;
  error: Float64Array;
  count: Float64Array;
  total: { intensity: number; error: number; count: number };
  /** Set for a list of events, whose rows are in `intensity`. */
  columns?: string[];
  /** The values in a row. */
  width: number;
}

export interface WrittenFile {
  author: number;
  name: string;
  bytes: Uint8Array;
}

export interface Outcome {
  detectors: Detector[];
  files: WrittenFile[];
  /** What it printed. */
  messages: string;
  /** The programs that it tried to run. */
  commands: string[];
  /** Each component's, as x, y and z in metres. */
  positions: Float64Array;
  /** From the instrument's own, at 0: isobit_copy_sums and isobit_passed of wasm/instruments/ray.h. */
  copySums: Float64Array;
  passed: Float64Array;
}

/** What wasm/instruments/driver.h hands over. An absent array is undefined. */
export interface RawDetector {
  author: number;
  texts: string[];
  numbers: Float64Array;
  arrays(length: number): (Float64Array | undefined)[];
}

export const [DETECTOR_TEXTS, DETECTOR_NUMBERS] = [7, 12];

export function detectorOf({ author, texts, numbers, arrays }: RawDetector): Detector {
  const [name, filename, title, xLabel, yLabel, xSymbol, ySymbol] = texts;
  const [rank, width, height, isTransposed, isList, xMin, xMax, yMin, yMax, intensity, error, count] = numbers;
  const [counts, values, errors] = arrays(width * height);
  function inRows(from: Float64Array | undefined, usual: number): Float64Array {
    if (from && isTransposed) return from;
    const rows = new Float64Array(width * height);
    if (!from) return rows.fill(usual);
    for (let x = 0, i = 0; x < width; x++)
      for (let y = 0; y < height; y++, i++) if (from[i] !== 0) rows[y * width + x] = from[i];
    return rows;
  }
  const made = { author, name, filename, title, width, total: { intensity, error, count } };
  const x = { label: xLabel, symbol: xSymbol, min: xMin, max: xMax };
  if (isList) {
    const none = new Float64Array(0);
    return {
      ...made,
      axes: [],
      intensity: inRows(values, 0),
      error: none,
      count: none,
      columns: yLabel.trim().split(/\s+/),
    };
  }
  if (rank === 0)
    return {
      ...made,
      axes: [],
      intensity: Float64Array.of(intensity),
      error: Float64Array.of(error),
      count: Float64Array.of(count),
    };
  if (rank === 1) {
    // McStas has made rows of x, the intensity, the error and the count.
    const column = (which: number): Float64Array => values!.filter((_, i) => i % width === which);
    return { ...made, axes: [{ ...x, bins: height }], intensity: column(1), error: column(2), count: column(3) };
  }
  const axes = [
    { ...x, bins: width },
    { label: yLabel, symbol: ySymbol, min: yMin, max: yMax, bins: height },
  ];
  return { ...made, axes, intensity: inRows(values, 0), error: inRows(errors, 0), count: inRows(counts, 1) };
}
