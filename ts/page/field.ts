// One option of a form: its label, its control, its help and its error.
import { usesOfValue, valueOfUses } from '../job/flag-values.js';
import type { DescribedFlag } from '../serve/catalogue.js';
import { capitalised, make } from './elements.js';

type Control = HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement;

const optionsOf = (blank: string, values: readonly string[]): HTMLOptionElement[] => [
  make('option', { value: '' }, blank),
  ...values.map((value) => make('option', { value }, value)),
];

function controlFor(flag: DescribedFlag): Control {
  const typing = { placeholder: flag.isPath ? '' : flag.placeholder, spellcheck: false, autocapitalize: 'off' };
  if (flag.kind === 'on' || flag.kind === 'off') return make('input', { type: 'checkbox' });
  if (flag.kind === 'texts' || flag.kind === 'groups') return make('textarea', { rows: 2, ...typing });
  if (flag.kind === 'text' && (flag.choices || flag.isPath))
    return make('select', {}, ...optionsOf('default', flag.choices ?? []));
  return make('input', { type: 'text', autocomplete: 'off', ...typing });
}

export class Field {
  readonly element: HTMLElement;
  /** Set once the user has changed it. No suggestion replaces it then. */
  isEdited = false;
  private readonly control: Control;
  private readonly error: HTMLElement;
  /** Offers a line for a list of paths. */
  private readonly picker?: HTMLSelectElement;

  constructor(
    option: string,
    readonly label: string,
    readonly flag: DescribedFlag,
    onChange: () => void,
  ) {
    const id = `option-${option}`;
    const control = (this.control = Object.assign(controlFor(flag), { id, required: flag.required }));
    const isList = control instanceof HTMLTextAreaElement;
    const about = flag.help.replace(/ \(may be repeated\)|; may be repeated/, '');
    const help = make(
      'p',
      { className: 'hint', id: `${id}-help` },
      `${capitalised(about)}.`,
      isList ? ' One to a line.' : '',
    );
    this.error = make('p', { className: 'error', id: `${id}-error`, role: 'alert' });
    control.setAttribute('aria-describedby', `${this.error.id} ${help.id}`);
    control.addEventListener('input', () => {
      this.isEdited = true;
      // Were it to go only on leaving the field, the button that is being clicked would move away.
      this.showError();
    });
    control.addEventListener('change', onChange);
    if (isList && flag.isPath) this.picker = make('select', { ariaLabel: `A file or folder to add to ${label}` });
    const caption = make(
      'label',
      { htmlFor: id },
      label,
      flag.required ? make('span', { className: 'hint' }, ' needed') : '',
    );
    if (control.type === 'checkbox') caption.prepend(control, ' ');
    const parts = control.type === 'checkbox' ? [caption] : [caption, control, this.pickerRow(onChange)];
    const isFormula = flag.kind === 'text' && /shape|~/.test(flag.placeholder);
    this.element = make('div', { className: isFormula ? 'field wide' : 'field' }, ...parts, this.error, help);
  }

  /** The text of each use of the flag. */
  get uses(): string[] {
    const { control } = this;
    if (control.type === 'checkbox') return (control as HTMLInputElement).checked ? [''] : [];
    // A file's name may end in a space.
    const lines = control.value.split('\n').map((line) => (control instanceof HTMLSelectElement ? line : line.trim()));
    return lines.filter(Boolean);
  }

  /** As the library takes it, but not yet checked. */
  get value(): unknown {
    const { uses } = this;
    return uses.length > 0 ? valueOfUses(this.flag, uses) : undefined;
  }

  set value(value: unknown) {
    const uses = usesOfValue(this.flag, value);
    if (this.control.type === 'checkbox') (this.control as HTMLInputElement).checked = uses.length > 0;
    else this.control.value = uses.join('\n');
  }

  /** Offers these files and folders, and forgets a chosen one that has gone. */
  offer(paths: readonly string[], exists: (path: string) => boolean): void {
    const words = /\bor none\b/.test(this.flag.help) ? ['none'] : [];
    const kept = this.uses.filter((use) => words.includes(use) || exists(use));
    if (kept.length < this.uses.length && kept.length === 0) this.isEdited = false;
    const blank =
      paths.length === 0
        ? 'add files first'
        : this.picker
          ? 'choose one to add…'
          : this.flag.required
            ? 'choose…'
            : 'not given';
    (this.picker ?? this.control).replaceChildren(...optionsOf(blank, [...paths, ...words]));
    this.value = kept;
  }

  showError(message = ''): void {
    this.error.textContent = message;
    this.control.ariaInvalid = String(message !== '');
  }

  /** Opens the groups that hold it. */
  reveal(): void {
    for (let at: Element | null = this.element; (at = at.parentElement?.closest('details') ?? null);)
      (at as HTMLDetailsElement).open = true;
  }

  focus(): void {
    this.reveal();
    this.control.focus({ preventScroll: true });
    this.element.scrollIntoView({ block: 'center' });
  }

  /** A button does the adding, as the arrow keys change a menu's value at every step. */
  private pickerRow(onChange: () => void): HTMLElement | string {
    const { picker } = this;
    if (!picker) return '';
    const onclick = (): void => {
      if (picker.value === '') return picker.focus();
      this.value = [...new Set([...this.uses, picker.value])];
      this.isEdited = true;
      picker.value = '';
      onChange();
    };
    const button = make('button', { type: 'button', ariaLabel: `Add to ${this.label}`, onclick }, 'Add');
    return make('div', { className: 'picker' }, picker, button);
  }
}
