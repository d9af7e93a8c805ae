// The benchmarks' tables, as Markdown.
import { floorOf } from './floors.js';

export const figure = (value, digits = 2) => Number(value.toPrecision(digits)).toLocaleString('en-US');
export const duration = (seconds) =>
  seconds < 0.1 ? `${figure(1000 * seconds)} ms` : `${figure(seconds, seconds < 1 ? 2 : 3)} s`;

export const table = (columns, rows) =>
  [
    `| ${columns.join(' | ')} |`,
    `|${'---|'.repeat(columns.length)}`,
    ...rows.map((cells) => `| ${cells.join(' | ')} |`),
  ].join('\n');

/** A published time is from other hardware, so it is no measure of a target. */
function missesTarget({ seconds, peer, target }) {
  if (!target) return false;
  return seconds > (target.seconds ?? (peer && !peer.published ? peer.seconds / target.timesPeer : Infinity));
}

const peerOf = ({ name, seconds, published }) =>
  `${name}: ${duration(seconds)}${published ? ` (published, ${published})` : ''}`;

export function speedTable(rows, rates) {
  const giga = (key) => figure(rates[key] / 1e9);
  const cells = rows.map((row) => {
    const { job, seconds, peer, work } = row;
    const floor = floorOf(work, rates);
    const versus = peer ? [peerOf(peer), peer.published ? '' : figure(peer.seconds / seconds)] : ['', ''];
    return [job, duration(seconds), ...versus, duration(floor), figure(seconds / floor)];
  });
  const missed = rows.filter(missesTarget).map(({ job }) => `\nSlower than its script's target: ${job}.`);
  return `${table(['Job', 'isobit', 'Peer', 'Peer ÷ isobit', 'Floor', 'isobit ÷ floor'], cells)}

Floors are for a start of ${duration(rates.start)}, files at ${giga('files')} GB/s, memory at ${giga('bytes')} GB/s, and ${giga('f32')} float32 or ${giga('f64')} float64 operations a nanosecond.${missed.join('')}`;
}
