// A command's options as a form, made from its schema: the usual ones first, and the rest in their groups.
import { isImageName } from '../diffraction/images/inputs.js';
import { typedName } from '../job/flag-values.js';
import type { CommandDescription } from '../serve/catalogue.js';
import { make } from './elements.js';
import { Field } from './field.js';
import type { Use } from './file-list.js';
import { usualOptions } from './menu.js';
import { suggestedInputs, type Survey } from './suggestions.js';
import { folderOf, isUnder, pathsMeantBy, type Workspace } from './workspace.js';

export type Options = Record<string, unknown>;

/** More files than this with names that differ only in their numbers are frames, which are chosen by their folder. */
const MOST_OFFERED_OF_A_SERIES = 10;

/** The files, and then the folders at every depth. */
function pathsToOffer(paths: readonly string[]): string[] {
  const seriesOf = (path: string): string => path.replace(/\d+/g, '#');
  const sizes = new Map<string, number>();
  for (const path of paths.filter(isImageName)) sizes.set(seriesOf(path), (sizes.get(seriesOf(path)) ?? 0) + 1);
  const folders = new Set<string>();
  for (const path of paths) for (let at = folderOf(path); !folders.has(at); at = folderOf(at)) folders.add(at);
  if (!paths.some((path) => folderOf(path) === '.')) folders.delete('.');
  return [
    ...paths.filter((path) => (sizes.get(seriesOf(path)) ?? 0) <= MOST_OFFERED_OF_A_SERIES),
    ...[...folders].sort(),
  ];
}

export class OptionsForm {
  readonly element: HTMLElement;
  private readonly fields = new Map<string, Field>();

  constructor(
    readonly command: CommandDescription,
    onChange: (option: string) => void,
  ) {
    const { flags, operands, groups, common } = command;
    for (const [option, flag] of Object.entries(flags)) {
      const label = operands.includes(option) ? option : typedName(option, flag);
      this.fields.set(option, new Field(option, label, flag, () => onChange(option)));
    }
    const grid = (options: string[]): HTMLElement =>
      make('div', { className: 'fields' }, ...options.map((option) => this.fields.get(option)!.element));
    const usual = usualOptions(command);
    const others = Object.entries({ ...groups, 'Random numbers:': common }).flatMap(([heading, options]) => {
      const rest = options.filter((option) => !usual.includes(option));
      return rest.length > 0 ? make('details', {}, make('summary', {}, heading.replace(/:$/, '')), grid(rest)) : [];
    });
    const more = others.length > 0 ? make('details', {}, make('summary', {}, 'More options'), ...others) : '';
    this.element = make('div', {}, grid(usual), more);
  }

  get options(): Options {
    const entries = [...this.fields].map(([option, { value }]) => [option, value]);
    return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
  }

  /** The paths that the options name. */
  get uses(): Use[] {
    return this.pathFields.flatMap(([option, { label, uses }]) => uses.map((path) => ({ option, label, path })));
  }

  /** Sets these options as if the user had, and shows them. */
  fill(options: Options): void {
    for (const [option, value] of Object.entries(options)) {
      const field = Object.assign(this.fields.get(option)!, { value, isEdited: true });
      field.reveal();
    }
  }

  /** Offers the workspace's files, and fills in the inputs that the user has not chosen. */
  adopt(workspace: Workspace, survey: Survey): void {
    const { paths } = workspace;
    const files = new Set(paths);
    const offered = pathsToOffer(paths);
    const exists = (line: string): boolean =>
      pathsMeantBy(line).some((path) => files.has(path) || paths.some((each) => isUnder(each, path)));
    for (const [, field] of this.pathFields) field.offer(offered, exists);
    this.suggest(survey);
  }

  suggest(survey: Survey): void {
    const chosen = this.pathFields.flatMap(([, field]) => (field.isEdited ? field.uses : []));
    for (const [option, paths] of Object.entries(suggestedInputs(this.command, survey, chosen))) {
      const field = this.fields.get(option)!;
      if (field.isEdited) continue;
      if (paths.join() !== field.uses.join()) field.showError();
      field.value = paths;
    }
  }

  /** Shows or clears the errors of `options`. */
  showErrors(errors: Record<string, string>, options = [...this.fields.keys()]): void {
    for (const option of options) this.fields.get(option)!.showError(errors[option]);
    for (const option of options) if (errors[option]) this.fields.get(option)!.reveal();
  }

  focus(option: string): void {
    this.fields.get(option)!.focus();
  }

  /** The option that a run's error is about: the first flag in it, which often is the one that mends it, or else its file. */
  optionBlamedBy(message: string): string | undefined {
    const flags = message.match(/--[a-z][a-z\d-]*/g) ?? [];
    const ofFlag = flags.flatMap((flag) => [...this.fields].find(([, { label }]) => label === flag)?.[0] ?? []).at(0);
    const isAbout = ({ path }: Use): boolean => message.startsWith(path) && /^[:,/]/.test(message.slice(path.length));
    return ofFlag ?? this.uses.find(isAbout)?.option;
  }

  private get pathFields(): [string, Field][] {
    return [...this.fields].filter(([, { flag }]) => flag.isPath);
  }
}
