const { PROPERTY_SEED = 1, PROPERTY_RUNS = 40, FUZZ_SECONDS } = process.env;

/** Settings for fast-check: `share` times the usual number of runs, or one of `among` equal parts of FUZZ_SECONDS. */
export const propertySettings = (share, among = 1) => ({
  seed: Number(PROPERTY_SEED),
  endOnFailure: true,
  ...(FUZZ_SECONDS
    ? { numRuns: 1e9, interruptAfterTimeLimit: (1000 * FUZZ_SECONDS) / among }
    : { numRuns: Math.ceil(share * PROPERTY_RUNS) }),
});
