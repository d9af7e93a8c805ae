// The options of the chosen analysis as a form, made from its schema.
import type * as z from 'zod/mini';
import { AZINT_COMMAND, SPOTS_COMMAND } from '../diffraction/images/options.js';
import { SWEEPS_COMMAND } from '../diffraction/process/options.js';
import { type Flag, flagName, flagsOf, layoutOf } from '../job/flags.js';
import { make } from './elements.js';

const SCHEMAS: Record<string, z.ZodMiniObject | undefined> = {
  auto: SWEEPS_COMMAND,
  process: SWEEPS_COMMAND,
  spots: SPOTS_COMMAND,
  azint: AZINT_COMMAND,
};

/** The operands are the files that were dropped. */
function flagsWithoutOperands(schema: z.ZodMiniObject): Record<string, Flag> {
  const { operands } = layoutOf(schema);
  return Object.fromEntries(Object.entries(flagsOf(schema.shape)).filter(([option]) => !operands.includes(option)));
}

const isSwitch = ({ kind }: Flag): boolean => kind === 'on' || kind === 'off';

/** The option's value, as the library takes it. The analysis checks it, and names the flag if it is wrong. */
function valueOf(flag: Flag, input: HTMLInputElement): unknown {
  if (isSwitch(flag)) return input.checked ? flag.kind === 'on' : undefined;
  const text = input.value.trim();
  if (text === '') return undefined;
  if (flag.kind === 'text') return text;
  const words = text.split(/[\s,]+/);
  if (flag.kind === 'words') return text === 'none' ? [] : words;
  if (flag.kind === 'texts') return words;
  const numbers = words.map((word) => (Number.isFinite(Number(word)) ? Number(word) : word));
  return flag.kind !== 'number' || numbers.length > 1 ? numbers : numbers[0];
}

export class OptionsForm {
  /** An option keeps its value when another analysis that has it is chosen. */
  private readonly inputs = new Map<string, HTMLInputElement>();
  private flags: Record<string, Flag> = {};

  /** `fileList` is the id of the datalist that offers the dropped files. */
  constructor(
    private readonly body: HTMLElement,
    private readonly fileList: string,
  ) {}

  showFor(command: string): void {
    const schema = SCHEMAS[command];
    this.flags = schema ? flagsWithoutOperands(schema) : {};
    const rows = Object.entries(this.flags).map(([option, flag]) => {
      const input = this.inputOf(option, flag);
      const label = make('label', input.name);
      label.htmlFor = input.id;
      return make('tr', make('td', label), make('td', input), make('td', flag.help));
    });
    this.body.replaceChildren(...rows);
  }

  values(): Record<string, unknown> {
    const entries = Object.entries(this.flags).map(([option, flag]) => [
      option,
      valueOf(flag, this.inputOf(option, flag)),
    ]);
    return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
  }

  private inputOf(option: string, flag: Flag): HTMLInputElement {
    const name = flagName(option).replace('--', flag.kind === 'off' ? '--no-' : '--');
    if (!this.inputs.has(name)) {
      const input = make('input');
      Object.assign(input, {
        id: `option${name}`,
        name,
        type: isSwitch(flag) ? 'checkbox' : 'text',
        placeholder: flag.placeholder,
      });
      if (flag.kind === 'text' && !flag.choices) input.setAttribute('list', this.fileList);
      this.inputs.set(name, input);
    }
    return this.inputs.get(name)!;
  }
}
