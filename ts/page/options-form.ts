// The options of the chosen analysis as a form, made from the tables that the command line's flags come from.
import { AZIMUTHAL_FLAGS, IMAGE_FLAGS, SPOT_FLAGS } from '../diffraction/images/options.js';
import { MERGING_FLAGS, PARTIAL_FLAGS } from '../diffraction/merging/options.js';
import { CRYSTAL_FLAGS } from '../diffraction/process/options.js';
import { type Flag, flagName } from '../job/flags.js';
import { make } from './elements.js';

const on = (help: string): Flag => ({ value: '', help, switch: true });

const PROCESS_FLAGS: Record<string, Flag> = {
  ...IMAGE_FLAGS,
  ...CRYSTAL_FLAGS,
  ...SPOT_FLAGS,
  ...MERGING_FLAGS,
  ...PARTIAL_FLAGS,
  allSpots: on('search every frame of a long sweep for spots'),
  prescan: { value: '', help: "do not look for hot pixels, the beam stop's shadow and the beam centre", switch: 'off' },
};

const FLAGS: Record<string, Record<string, Flag>> = {
  auto: PROCESS_FLAGS,
  process: PROCESS_FLAGS,
  spots: {
    ...IMAGE_FLAGS,
    ...SPOT_FLAGS,
    prescan: on("first mask hot pixels and the beam stop's shadow, and look for the beam centre"),
    pixels: on("also write every spot's strong pixels"),
  },
  azint: {
    ...IMAGE_FLAGS,
    ...AZIMUTHAL_FLAGS,
    prescan: on("first mask hot pixels and the beam stop's shadow"),
    findBeamCentre: on('integrate about the centre that the rings or the background show'),
    perFrame: on("also write each frame's own profile"),
  },
  verify: {},
};

/** The option's value, as the library takes it. The analysis checks it, and names the flag if it is wrong. */
function valueOf(flag: Flag, input: HTMLInputElement): unknown {
  if (flag.switch) return input.checked ? flag.switch !== 'off' : undefined;
  const text = input.value.trim();
  if (text === '') return undefined;
  if (flag.text) return text;
  const words = text.split(/[\s,]+/);
  if (flag.among) return text === 'none' ? [] : words;
  if (flag.list) return words;
  const numbers = words.map((word) => (Number.isFinite(Number(word)) ? Number(word) : word));
  return flag.lengths || flag.repeats || numbers.length > 1 ? numbers : numbers[0];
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
    this.flags = FLAGS[command];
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
    const name = flagName(option).replace('--', flag.switch === 'off' ? '--no-' : '--');
    if (!this.inputs.has(name)) {
      const input = make('input');
      Object.assign(input, {
        id: `option${name}`,
        name,
        type: flag.switch ? 'checkbox' : 'text',
        placeholder: flag.value,
      });
      if (flag.text === true) input.setAttribute('list', this.fileList);
      this.inputs.set(name, input);
    }
    return this.inputs.get(name)!;
  }
}
