// WebAssembly keeps only so many compiled programs linked.
import { expect, onTestFinished, test, vi } from 'vitest';
import { compileProgram } from '#dist/formula/kernel.js';
import { defineProgram } from '#dist/formula/program.js';
import { openWasm } from '#dist/runtime/wasm/node.js';

test('the table of programs stops growing, and one that was dropped is linked again', async () => {
  const runtime = await openWasm({ threads: 1 });
  onTestFinished(() => runtime.close());
  const sumOf = (term) =>
    compileProgram(
      runtime,
      defineProgram('test', (k) => k.sum()(term(k.item))),
    );
  const kernels = [
    await sumOf((item) => item),
    await sumOf((item) => item.mul(item)),
    await sumOf((item) => item.add(1)),
  ];
  const grow = vi.spyOn(WebAssembly.Table.prototype, 'grow');
  onTestFinished(() => grow.mockRestore());
  // Under a new key a program counts as another, which saves compiling hundreds.
  for (const key of [...Array(500).keys(), 0, 1, 2, 499]) {
    const kernel = Object.assign(kernels[key % 3], { key });
    expect(await kernel.run({ items: 4 })).toEqual([[6, 14, 10][key % 3]]);
  }
  expect(grow.mock.calls.length).toBeLessThanOrEqual(200);
});
