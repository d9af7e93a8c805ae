// A one-node Slurm on loopback, in a folder of its own, with its own munge key and socket. It needs no root.
import { execFileSync, spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { chmodSync, existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir, userInfo } from 'node:os';
import { delimiter, join } from 'node:path';
import { setTimeout } from 'node:timers/promises';

const PATH = `${process.env.PATH}${delimiter}/usr/sbin`;

export const missingPrograms = ['munged', 'slurmctld', 'slurmd', 'sbatch', 'squeue', 'scancel'].filter(
  (program) => !PATH.split(delimiter).some((folder) => existsSync(join(folder, program))),
);

export async function until(condition, what, seconds = 60) {
  for (const end = Date.now() + 1000 * seconds; !(await condition()); await setTimeout(100))
    if (Date.now() > end) throw new Error(`gave up waiting for ${typeof what === 'function' ? what() : what}`);
}

async function freePorts(count) {
  const servers = Array.from({ length: count }, () => createServer().listen(0, '127.0.0.1'));
  await Promise.all(servers.map((server) => once(server, 'listening')));
  const ports = servers.map((server) => server.address().port);
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return ports;
}

/** The partition "closed" takes jobs and starts none. `env` points Slurm's commands at this cluster. */
export async function startSlurm() {
  const folder = mkdtempSync(join(tmpdir(), 'isobit-slurm-'));
  const at = (name) => join(folder, name);
  chmodSync(folder, 0o755);
  for (const name of ['state', 'spool']) mkdirSync(at(name));
  writeFileSync(at('munge.key'), randomBytes(128), { mode: 0o600 });
  const [[controller, node], { username }] = [await freePorts(2), userInfo()];
  // The daemons bind either to every address or to that of the host's name, so for them that name is "localhost".
  const input =
    '#include <stdio.h>\nint gethostname(char* name, size_t size) { return snprintf(name, size, "localhost") < 0; }';
  execFileSync('cc', ['-shared', '-fPIC', '-xc', '-', '-o', at('localhost.so')], { input });
  writeFileSync(
    at('slurm.conf'),
    `ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort=${controller}
SlurmdPort=${node}
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=${username}
SlurmdUser=${username}
AuthType=auth/munge
AuthInfo=socket=${at('munge.socket')}
StateSaveLocation=${at('state')}
SlurmdSpoolDir=${at('spool')}
SlurmctldPidFile=${at('slurmctld.pid')}
SlurmdPidFile=${at('slurmd.pid')}
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1,sched_min_interval=0
SlurmdParameters=config_overrides
ReturnToService=2
NodeName=node NodeHostname=localhost NodeAddr=127.0.0.1 CPUs=2
PartitionName=open Nodes=node Default=YES State=UP
PartitionName=closed Nodes=node State=DOWN
`,
  );
  const inherited = Object.entries(process.env).filter(([name]) => !/^(SLURM|SBATCH|SQUEUE|SCANCEL)_/.test(name));
  const env = { ...Object.fromEntries(inherited), PATH, SLURM_CONF: at('slurm.conf'), ISOBIT_SLURM_POLL: '0.5' };
  const slurm = (program, ...words) => execFileSync(program, words, { env, encoding: 'utf8', stdio: 'pipe' }).trim();
  const daemons = [];
  let log = '';
  function launch(program, words) {
    const child = spawn(program, words, {
      env: { ...env, LD_PRELOAD: at('localhost.so') },
      stdio: ['ignore', 'ignore', 'pipe'],
    });
    child.stderr.on('data', (text) => (log += text));
    daemons.unshift({ child, ended: once(child, 'exit') });
  }
  async function stop() {
    for (const { child, ended } of daemons) {
      child.kill();
      await Promise.race([ended, setTimeout(5000, undefined, { ref: false }).then(() => child.kill('SIGKILL'))]);
    }
    rmSync(folder, { recursive: true, force: true });
  }
  try {
    const files = {
      socket: 'munge.socket',
      'key-file': 'munge.key',
      'pid-file': 'munge.pid',
      'seed-file': 'munge.seed',
    };
    launch('munged', [
      '--foreground',
      '--force',
      ...Object.entries(files).map(([flag, name]) => `--${flag}=${at(name)}`),
    ]);
    await until(
      () => existsSync(at('munge.socket')),
      () => `munged:\n${log}`,
      20,
    );
    launch('slurmctld', ['-D']);
    await until(
      () => /Running as primary/.test(log),
      () => `slurmctld:\n${log}`,
      20,
    );
    launch('slurmd', ['-D', '-N', 'node']);
    await until(
      () => slurm('sinfo', '--noheader', '--partition=open', '--format=%t') === 'idle',
      () => `slurmd:\n${log}`,
      30,
    );
  } catch (error) {
    await stop();
    throw error;
  }
  return { env, slurm, stop, ports: [controller, node] };
}

/** The addresses at which a TCP port is open on this machine, as /proc gives them. */
export const listenersOf = (port) =>
  readFileSync('/proc/net/tcp', 'utf8')
    .split('\n')
    .map((line) => line.trim().split(/\s+/))
    .filter(([, local, , state]) => state === '0A' && parseInt(local.split(':')[1], 16) === port)
    .map(([, local]) => local.split(':')[0]);
