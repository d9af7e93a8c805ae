// Serves the browser build on the loopback address, as a plain static host would.
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { basename, delimiter, extname, join } from 'node:path';

// WebAssembly is left without its media type, as some hosts leave it.
const TYPES = { '.html': 'text/html', '.css': 'text/css', '.js': 'text/javascript' };
const ISOLATION = { 'Cross-Origin-Opener-Policy': 'same-origin', 'Cross-Origin-Embedder-Policy': 'require-corp' };

/** The site is at `${url}/plain/`, and cross-origin isolated at `${url}/isolated/`. `routes` answer by file name. */
export async function serveSite(routes = {}) {
  const requests = [];
  const server = createServer(async (request, response) => {
    requests.push(`${request.method} ${request.url}`);
    const name = request.url.endsWith('/') ? 'index.html' : basename(request.url);
    const file = new URL(`../../dist/browser/${name}`, import.meta.url);
    const body = await (routes[name]?.(request) ?? readFile(file).catch(() => undefined));
    const headers = { 'Content-Type': TYPES[extname(name)] ?? 'application/octet-stream' };
    response.writeHead(body === undefined ? 404 : 200, {
      ...headers,
      ...(request.url.startsWith('/isolated/') && ISOLATION),
    });
    response.end(body);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    requests,
    url: `http://127.0.0.1:${server.address().port}`,
    close: () => server.close().closeAllConnections(),
  };
}

export const findProgram = (...names) =>
  names.flatMap((name) => process.env.PATH.split(delimiter).map((folder) => join(folder, name))).find(existsSync);

export const findChromium = () => process.env.CHROMIUM ?? findProgram('chromium', 'chromium-browser', 'google-chrome');

/** Nothing but the page under test should use the network. */
export const QUIET_CHROMIUM = [
  '--disable-gpu',
  '--disable-quic',
  '--no-first-run',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
  '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
];
