// Downloads, as web services ask: through the user's proxy, and waiting where a server says that it is busy.
import { EnvHttpProxyAgent, fetch, RetryAgent } from 'undici';
import { AnalysisError } from '../../base/errors.js';
import { VERSION } from '../../base/version.js';

/** The longest wait that a server's Retry-After can impose. GitHub asks for a minute. */
const LONGEST_WAIT_MS = 120_000;
const MOST_RETRIES = 4;

export class Downloader {
  // Plain HTTP goes to a proxy as a request, since many refuse to tunnel to port 80.
  private readonly dispatcher = new RetryAgent(new EnvHttpProxyAgent({ proxyTunnel: false }), {
    statusCodes: [429],
    errorCodes: [],
    maxRetries: MOST_RETRIES,
    minTimeout: 1000,
    maxTimeout: LONGEST_WAIT_MS,
  });

  constructor(private readonly signal?: AbortSignal) {}

  /** Undefined if the server has no such file. */
  async get(address: string): Promise<Uint8Array | undefined> {
    const { dispatcher, signal } = this;
    try {
      const response = await fetch(address, { dispatcher, signal, headers: { 'user-agent': `isobit/${VERSION}` } });
      const bytes = new Uint8Array(await response.arrayBuffer());
      if (response.ok) return bytes;
      if (response.status === 404) return undefined;
      throw new Error(`the server answered ${response.status} ${response.statusText}`);
    } catch (error) {
      signal?.throwIfAborted();
      const { message, statusCode } = ((error as Error).cause ?? error) as Error & { statusCode?: number };
      const cause = statusCode ? `the server goes on answering ${statusCode}` : message;
      throw new AnalysisError(`${address}: ${cause}. Files already fetched are kept; run it again to get the rest.`);
    }
  }

  close(): Promise<void> {
    return this.dispatcher.close();
  }
}
