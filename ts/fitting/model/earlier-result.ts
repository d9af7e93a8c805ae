// The values that --start takes from an earlier result.
import { InputError } from '../../base/errors.js';
import type { FileSystem } from '../../base/source.js';
import { readText } from '../../io/compression.js';

const MOST_LISTED = 8;
/** Two models that each share less than this of their parameters have a name in common by chance. */
const LEAST_SHARED = 0.5;

export class EarlierResult {
  private constructor(
    private readonly path: string,
    private readonly values: ReadonlyMap<string, number>,
  ) {}

  static async read(files: FileSystem, path: string): Promise<EarlierResult> {
    const text = await readText(files, path);
    try {
      const entries = Object.entries<{ value: number }>(JSON.parse(text).parameters);
      if (entries.every(([, { value }]) => Number.isFinite(value)))
        return new EarlierResult(path, new Map(entries.map(([name, { value }]) => [name, value])));
    } catch {
      // Refused below.
    }
    throw new InputError(`${path}: it is not the result.json of a fit`);
  }

  /** Undefined if it has none within the limits. One that was moved onto a limit would be nobody's value. */
  valueOf(name: string, low = -Infinity, high = Infinity): number | undefined {
    const value = this.values.get(name);
    return value !== undefined && value >= low && value <= high ? value : undefined;
  }

  /** Refuses the result of an unrelated model, and names the free parameters that it gave no value. */
  checkAgainst(
    parameters: readonly { name: string; low: number; high: number; fixed: boolean }[],
    warn: (message: string) => void,
  ): void {
    const { path, values } = this;
    const listed = (names: readonly string[]): string =>
      names.slice(0, MOST_LISTED).join(', ') + (names.length > MOST_LISTED ? ', …' : '');
    const shared = parameters.map(({ name }) => name).filter((name) => values.has(name));
    if (shared.length === 0 || shared.length < LEAST_SHARED * Math.min(parameters.length, values.size))
      throw new InputError(
        `--start ${path}: it has ${shared.length > 0 ? `only ${listed(shared)}` : 'none'} of this model's parameters. Its own are ${listed([...values.keys()])}`,
      );
    const lacking = parameters
      .filter(({ name, low, high, fixed }) => !fixed && this.valueOf(name, low, high) === undefined)
      .map(({ name }) => name);
    if (lacking.length > 0)
      warn(`--start: it has no value of ${listed(lacking)} within the limits, so the model's own start holds there`);
  }
}
