// A sidecar's process: starting it, noticing that it has died or hangs, and ending it.
import { type ChildProcess, spawn } from 'node:child_process';
import { rmdirSync, rmSync } from 'node:fs';
import type { Socket } from 'node:net';
import { dirname } from 'node:path';
import { BackendError } from '../../base/errors.js';
import { environmentFor } from './node-devices.js';
import { buildId, howToBuild, isBuilt, type SidecarKind, sidecarPath } from './node-location.js';

const TICK_MS = 250;
const DEFAULT_SILENCE_SECONDS = 10;
/** A sidecar that keeps its pulse may take this many times longer over one request. */
const BUSY_FACTOR = 60;
/** How long a sidecar has to leave. One stuck in a driver may not even answer SIGKILL, so no wait is endless. */
const GRACE_MS = 2000;

export class SidecarProcess {
  /** The socket's path, once the sidecar listens. */
  readonly listening: Promise<string>;
  /** Rejects with the reason when the process ends, hangs or is stopped. */
  readonly ended: Promise<never>;
  private readonly child: ChildProcess;
  private readonly exited: Promise<void>;
  private end!: (reason: unknown) => void;
  private socketPath?: string;
  private complaint = '';
  private idle = false;
  private watchdog?: NodeJS.Timeout;
  // Ticks are counted, not the clock, so that a busy or suspended parent does not blame its child.
  private ticks = { silent: 0, waiting: 0 };

  constructor(
    private readonly kind: SidecarKind,
    threads: number,
    sharedMemory?: number,
    device?: number,
  ) {
    if (!isBuilt(kind)) throw this.error(`is missing (no ${sidecarPath(kind)}): ${howToBuild(kind)}`);
    const shared = sharedMemory === undefined ? [] : [sharedMemory];
    const flags = ['--threads', String(threads), ...(shared.length ? ['--shared-memory', '3'] : [])];
    const env = device === undefined || kind !== 'cuda' ? process.env : environmentFor(device);
    try {
      this.child = spawn(sidecarPath(kind), flags, { env, stdio: ['pipe', 'pipe', 'pipe', ...shared] });
    } catch (error) {
      throw this.error(`could not start: ${(error as Error).message}`);
    }
    this.ended = new Promise((_, reject) => (this.end = reject));
    this.ended.catch(() => this.kill());
    this.exited = new Promise((resolve) => this.child.on('exit', () => resolve()).on('error', () => resolve()));
    this.child.on('error', (error) => this.end(this.error(`could not start: ${error.message}`)));
    this.child.on('close', (status, signal) => {
      const cause = signal ? `was killed by ${signal}` : `exited with status ${status}`;
      this.end(this.error(this.complaint.trim() ? `${cause}: ${this.complaint.trim()}` : cause));
    });
    this.child.stderr?.on('data', (text) => (this.complaint = (this.complaint + text).slice(0, 2000)));
    this.listening = Promise.race([this.ended, this.greeting()]);
    // Only the watchdog keeps Node alive, and only while an answer is due.
    this.child.unref();
    for (const pipe of this.child.stdio ?? []) (pipe as Socket | null)?.on('error', () => {}).unref();
    this.expectAnswer(true);
  }

  /** Restarts the watchdog, or stops it. */
  expectAnswer(expected: boolean): void {
    this.ticks = { silent: 0, waiting: 0 };
    if (expected) {
      this.watchdog ??= setInterval(() => this.tick(), TICK_MS);
    } else {
      clearInterval(this.watchdog);
      this.watchdog = undefined;
    }
  }

  /** Ends the process. An idle one, whose socket the caller closes, gets a moment to leave by itself. */
  stop(reason: unknown, idle: boolean): void {
    this.idle = idle;
    this.end(reason);
    this.expectAnswer(false);
  }

  async gone(): Promise<void> {
    let timer: NodeJS.Timeout | undefined;
    await Promise.race([this.exited, new Promise((resolve) => (timer = setTimeout(resolve, 2 * GRACE_MS)))]);
    clearTimeout(timer);
  }

  private error(what: string): BackendError {
    return new BackendError(`the ${this.kind} sidecar ${what}`);
  }

  private greeting(): Promise<string> {
    let line = '';
    let greeted = false;
    return new Promise((resolve) =>
      this.child.stdout?.setEncoding('utf8').on('data', (text: string) => {
        this.ticks.silent = 0;
        if (greeted || (!(line += text).includes('\n') && line.length < 1000)) return;
        greeted = true;
        const [, id, path] = /^isobit-sidecar (\S+) (.+)\n/.exec(line) ?? [];
        if (id === buildId()) return resolve((this.socketPath = path));
        this.end(this.error(`is of another version (${id ?? 'unknown'}, not ${buildId()}): ${howToBuild(this.kind)}`));
      }),
    );
  }

  private tick(): void {
    const limit = Number(process.env.ISOBIT_SIDECAR_TIMEOUT) || DEFAULT_SILENCE_SECONDS;
    const seconds = (ticks: number): number => (ticks * TICK_MS) / 1000;
    if (seconds(++this.ticks.silent) > limit) this.end(this.error(`hung: it gave no sign of life for ${limit} s`));
    if (seconds(++this.ticks.waiting) > BUSY_FACTOR * limit)
      this.end(this.error(`hung: one request took over ${BUSY_FACTOR * limit} s`));
  }

  private kill(): void {
    this.expectAnswer(false);
    const timer = setTimeout(() => this.child.kill('SIGKILL'), GRACE_MS).unref();
    void this.exited.then(() => clearTimeout(timer));
    if (this.idle) return;
    this.child.stdin?.destroy();
    // Only the sidecar knows where it is about to listen. The closed pipe makes it clean up and leave.
    if (!this.socketPath) return void this.child.kill('SIGTERM');
    this.child.kill('SIGKILL');
    try {
      rmSync(this.socketPath, { force: true });
      rmdirSync(dirname(this.socketPath));
    } catch {
      // The sidecar removes both as soon as its client has connected.
    }
  }
}
