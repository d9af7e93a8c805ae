// The cards that a user may name with --devices.
import { execFileSync } from 'node:child_process';
import { InputError } from '../../base/errors.js';

/** As CUDA reads it: the list ends at the first entry that is empty or negative. */
function visibleCards(): string[] | undefined {
  const entries = process.env.CUDA_VISIBLE_DEVICES?.split(',').map((entry) => entry.trim());
  const end = entries?.findIndex((entry) => entry === '' || entry.startsWith('-')) ?? -1;
  return end < 0 ? entries : entries?.slice(0, end);
}

export function cardCount(): number {
  try {
    return (
      visibleCards()?.length ??
      execFileSync('nvidia-smi', ['-L'], { encoding: 'utf8', stdio: 'pipe' }).match(/^GPU /gm)?.length ??
      0
    );
  } catch {
    return 0;
  }
}

/** The environment of a sidecar that sees only that one of the visible cards. */
export function environmentFor(device: number): NodeJS.ProcessEnv {
  const visible = visibleCards();
  if (visible && device >= visible.length)
    throw new InputError(
      `--devices: there is no device ${device}; they count from 0 among the ${visible.length} in CUDA_VISIBLE_DEVICES`,
    );
  return { ...process.env, CUDA_VISIBLE_DEVICES: visible?.[device] ?? String(device) };
}
