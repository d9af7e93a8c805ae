// A service worker that adds the headers which threads need, for hosts that cannot be told to send them.
// It keeps nothing, and leaves the host's other pages alone.

interface FetchEvent extends Event {
  request: Request;
  respondWith(response: Promise<Response>): void;
}

const HEADERS = {
  'Cross-Origin-Opener-Policy': 'same-origin',
  'Cross-Origin-Embedder-Policy': 'require-corp',
  // The policy in index.html does not reach its workers.
  'Content-Security-Policy': "connect-src 'self' data: blob:",
};
const OURS = ['.', 'index.html', 'job.js', 'browser-worker.js'].map((name) => new URL(name, location.href).href);

async function isolated(request: Request): Promise<Response> {
  const response = await fetch(request);
  // A redirect cannot be read, and is followed by another request.
  if (response.status === 0) return response;
  const headers = new Headers(response.headers);
  for (const [name, value] of Object.entries(HEADERS)) headers.set(name, value);
  return new Response(response.body, { status: response.status, statusText: response.statusText, headers });
}

addEventListener('fetch', (plain) => {
  const event = plain as FetchEvent;
  if (OURS.includes(event.request.url.replace(/[?#].*/, ''))) event.respondWith(isolated(event.request));
});
