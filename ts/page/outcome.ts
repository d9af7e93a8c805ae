// The section that shows a job: its progress, and then its summary, files, command line and report.
import { baseName } from '../base/source.js';
import type { Progress } from '../job/options.js';
import type { RunRecord } from '../job/record.js';
import type { Outcome } from '../serve/commands.js';
import { zipOf } from './archives.js';
import { byId, capitalised, download, make, sizeText } from './elements.js';

type State = 'working' | 'done' | 'failed' | 'cancelled';

/** A list of more files is only in the way, as the zip has them all. */
const MOST_LISTED = 500;

export function setState(state: State, status: string): void {
  byId('status').dataset.state = state;
  byId('status').textContent = status;
  byId('working').hidden = state !== 'working';
  byId<HTMLFieldSetElement>('controls').disabled = state === 'working';
}

/** Clears the last job's results, and brings the section into view. */
export function showStart(title: string): void {
  for (const id of ['summary', 'downloads', 'same', 'viewer', 'reported']) byId(id).hidden = true;
  byId('warnings').replaceChildren();
  byId('outcome').hidden = false;
  byId('outcome-title').textContent = title;
  byId('stage').textContent = 'Starting';
  byId('progress').removeAttribute('value');
  setState('working', '');
  byId('outcome-title').focus({ preventScroll: true });
  byId('outcome').scrollIntoView();
}

export function showProgress({ stage, done, total }: Progress): void {
  if (total > 1) byId<HTMLProgressElement>('progress').value = done / total;
  else byId('progress').removeAttribute('value');
  byId('stage').textContent = capitalised(total > 1 ? `${stage}: ${done} of ${total}` : stage);
}

export const showWarning = (message: string): void => byId('warnings').append(make('li', {}, message));

export function showCommandLines(lines: readonly string[]): void {
  const [text, button] = [byId('command-line'), byId('copy')];
  byId('same').hidden = false;
  // A flag is not broken at its dashes. The odd parts are the flags.
  const parts = lines.join('\n').split(/(?<= )(--[a-z-]+)(?= |$)/m);
  text.replaceChildren(...parts.map((part, i) => (i % 2 ? make('span', {}, part) : part)));
  button.textContent = 'Copy';
  button.onclick = async () => {
    // Plain HTTP has no clipboard, but the text can then be copied by hand.
    getSelection()?.selectAllChildren(text);
    await navigator.clipboard?.writeText(lines.join('\n'));
    button.textContent = navigator.clipboard ? 'Copied' : 'Selected';
  };
}

function showReport(bytes: Uint8Array): void {
  // A frame's links to its own sections would otherwise lead to this page.
  const srcdoc = new TextDecoder().decode(bytes).replace('<head>', '<head><base href="about:srcdoc">');
  // Chromium leaves a sandboxed frame blank once it has been hidden, so each report gets a new one.
  const frame = make('iframe', { id: 'report', title: 'Report' });
  frame.setAttribute('sandbox', '');
  byId('reported').hidden = false;
  byId('report').replaceWith(Object.assign(frame, { srcdoc }));
}

function showDownloads(folder: string, files: Record<string, Uint8Array>, { outputs }: RunRecord): void {
  const digests = new Map(outputs.map(({ name, sha256 }) => [name, sha256]));
  const depthOf = (name: string): number => name.split('/').length;
  const names = Object.keys(files).sort((a, b) => depthOf(a) - depthOf(b) || (a < b ? -1 : 1));
  const items = names.slice(0, MOST_LISTED).map((name) => {
    const onclick = (event: Event): void => {
      event.preventDefault();
      download(baseName(name), new Blob([files[name] as BlobPart]));
    };
    const size = make('span', { className: 'hint' }, ` ${sizeText(files[name].length)}`);
    return make('li', {}, make('a', { href: '#', onclick }, name), size, make('code', {}, digests.get(name) ?? ''));
  });
  const more = names.length > MOST_LISTED ? `and ${names.length - MOST_LISTED} more, in the zip` : '';
  byId('outputs').replaceChildren(...items, more);
  byId('downloads').hidden = false;
  byId('zip').onclick = () => {
    try {
      download(`${folder}.zip`, zipOf(folder, files));
    } catch (error) {
      showWarning((error as Error).message);
    }
  };
}

function finishedText({ seconds, backend: { threads } }: RunRecord): string {
  const why = crossOriginIsolated ? '' : '. More need the page to come over HTTPS, outside a private window';
  return `Finished in ${seconds.toFixed(1)} s on ${threads} thread${threads > 1 ? 's' : ''}${why}.`;
}

/** `folder` is the one in the zip. */
export function showOutcome({ summary, failure, record, files }: Outcome, folder: string): void {
  // A check has no files, and its summary is its verdict.
  if (!record || !files) return setState(failure ? 'failed' : 'done', summary);
  Object.assign(byId('summary'), { textContent: summary.trimEnd(), hidden: false });
  showDownloads(folder, files, record);
  if (files['report.html']) showReport(files['report.html']);
  const verdict = /^Verdict: (.*)/m.exec(summary)?.[1];
  if (failure) setState('failed', `Failed: ${failure}`);
  else setState('done', [finishedText(record), verdict].filter(Boolean).join(' '));
}
