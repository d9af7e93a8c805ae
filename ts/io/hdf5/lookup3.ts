// The checksum of HDF5's newer structures: Jenkins's lookup3 hash (2006), little-endian and with a seed of 0.

const rotated = (word: number, bits: number): number => (word << bits) | (word >>> (32 - bits));

const MIXING_TURNS = [4, 6, 8, 16, 19, 4];
const FINAL_TURNS = [14, 11, 25, 16, 4, 14, 24];

export function lookup3(bytes: Uint8Array): number {
  const state = new Int32Array(3).fill(0xdeadbeef + bytes.length);
  for (let start = 0; start < bytes.length; start += 12) {
    for (let i = 0; i < 12 && start + i < bytes.length; i++) state[i >> 2] += bytes[start + i] << (8 * (i & 3));
    const isLast = start + 12 >= bytes.length;
    (isLast ? FINAL_TURNS : MIXING_TURNS).forEach((bits, step) => {
      const own = step % 3;
      const next = (step + 1) % 3;
      const last = (step + 2) % 3;
      if (isLast) state[last] = (state[last] ^ state[next]) - rotated(state[next], bits);
      else {
        state[own] = (state[own] - state[last]) ^ rotated(state[last], bits);
        state[last] += state[next];
      }
    });
  }
  return state[2] >>> 0;
}
