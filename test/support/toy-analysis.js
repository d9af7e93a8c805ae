// A small analysis for testing what surrounds every analysis. It adds up the numbers in text files.
import * as z from 'zod/mini';
import { fftEngine, sumEngine } from '../../dist/runtime/engines.js';

/** `meddle(context, values)` runs between its stages, and may change the values. */
export const toyAnalysis = (meddle) => ({
  name: 'toy',
  options: z.strictObject({ inputs: z.any(), transform: z.any(), extraFile: z.any() }),
  outputs: () => ['values.bin', { folder: 'parts', pattern: /^count/ }],
  async prepare({ inputs: names }, files) {
    const numbers = [];
    for (const name of names)
      for (const path of (await files.isFolder(name)) ? await files.list(name) : [name]) {
        const source = await files.open(path);
        numbers.push(
          ...new TextDecoder()
            .decode(await source.read(0, source.size))
            .trim()
            .split(/\s+/)
            .map(Number),
        );
      }
    return Float64Array.from(numbers);
  },
  async run({ transform, extraFile }, context, values) {
    const { runtime } = context;
    await runtime.checkpoint('reading', sumEngine, { values });
    context.progress('adding', 1, 2);
    await context.write('parts/count.txt', `${values.length}\n`);
    await meddle?.(context, values);
    const resident = await runtime.upload('f64', values);
    await runtime.checkpoint('adding', sumEngine, { values: resident });
    const { sum } = await runtime.call(sumEngine, {}, { values: resident });
    const made = { 'values.bin': new Uint8Array(values.buffer), ...(extraFile && { [extraFile]: 'more' }) };
    if (transform) {
      const params = { axes: [values.length], batch: 1, inverse: false };
      const spectrum = await runtime.evaluate(fftEngine, params, { values: Float32Array.from(values) });
      await runtime.checkpoint('transforming', fftEngine, spectrum);
      made['spectrum.bin'] = new Uint8Array(spectrum.transform.buffer);
    }
    return { result: { sum, seed: context.seed }, files: made, report: '<p>A report', summary: `sum ${sum}` };
  },
});
