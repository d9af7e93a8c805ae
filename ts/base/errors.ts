// The failures that a user is told about in plain words. Anything else is a bug.

/** Bad usage or input (exit status 2). The message names the file, the place and the cause. */
export class InputError extends Error {
  override name = 'InputError';
}

/** The analysis reached no trustworthy answer (exit status 1). */
export class AnalysisError extends Error {
  override name = 'AnalysisError';
}

/** A backend is missing, died or ran out of memory. The same job may succeed on another. */
export class BackendError extends Error {
  override name = 'BackendError';
}
