import type { AnalysisContext } from './analysis.js';

/** A context that also keeps its warnings, each once, for the report. */
export function keepingWarnings<Context extends Pick<AnalysisContext, 'warn'>>(
  context: Context,
): Context & { warnings: string[] } {
  const warnings: string[] = [];
  const warn = (message: string): void => {
    if (!warnings.includes(message)) warnings.push(message);
    context.warn(message);
  };
  return { ...context, warnings, warn };
}
