// Compiles a sidecar from the sources that the package carries.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { copyFileSync, cpSync, existsSync, mkdirSync, mkdtempSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { BackendError } from '../../base/errors.js';
import { PACKAGE_ROOT, type SidecarKind, sidecarFolder, sidecarPath } from './node-location.js';

const SOURCES = [
  'package.json',
  'Makefile',
  'kernels',
  'dist/kernels',
  'sidecar',
  'bindings/build.mk',
  'bindings/shared_memory.cpp',
  'tools/provide.sh',
];
const ADDON_HEADERS = ['node-addon-api', 'node-api-headers'];

async function make(folder: string, target: string): Promise<void> {
  const child = spawn('make', ['--no-print-directory', target], { cwd: folder, stdio: ['ignore', 2, 2] });
  const [status] = await once(child, 'exit').catch(() => {
    throw new BackendError('building a sidecar needs GNU make and a C++20 compiler on PATH');
  });
  if (status !== 0) throw new BackendError('the sidecar could not be built; the messages above say why');
}

/** Gives the sidecar's path. It builds in a copy: the package may be read-only, and make takes no spaces in paths. */
export async function buildSidecar(kind: SidecarKind): Promise<string> {
  if (process.platform !== 'linux') throw new BackendError('the sidecar needs Linux');
  const work = mkdtempSync(join(tmpdir(), 'isobit-build-'));
  try {
    for (const source of SOURCES) cpSync(join(PACKAGE_ROOT, source), join(work, source), { recursive: true });
    for (const folder of ['ts', 'node_modules']) mkdirSync(join(work, folder));
    for (const name of ADDON_HEADERS) {
      // They are optional dependencies, and the addon is optional too.
      const paths = createRequire(import.meta.url).resolve.paths(name) ?? [];
      const found = paths.map((path) => join(path, name)).find((path) => existsSync(path));
      if (found) symlinkSync(found, join(work, 'node_modules', name));
    }
    await make(work, kind === 'cuda' ? 'sidecar' : 'native');
    mkdirSync(sidecarFolder(), { recursive: true });
    for (const name of [`isobit-${kind}`, 'shared-memory.node']) {
      const [built, target] = [join(work, 'build', 'sidecar', name), join(sidecarFolder(), name)];
      if (!existsSync(built)) continue;
      // Renaming spares a job that is running the earlier one.
      copyFileSync(built, `${target}.${process.pid}`);
      renameSync(`${target}.${process.pid}`, target);
    }
    return sidecarPath(kind);
  } finally {
    rmSync(work, { recursive: true, force: true });
  }
}
