// Gets the page its threads on a plain static host: it is loaded once more, through isolation-worker.ts.

const TRIED = 'isobit: reloaded for threads';
/** Some private windows never finish registering a service worker. */
const PATIENCE_MS = 3000;

/** True if the page is about to be loaded again. Where that cannot help, it runs on one thread. */
export async function reloadsForThreads(): Promise<boolean> {
  try {
    const hasTried = sessionStorage.getItem(TRIED) !== null;
    sessionStorage.removeItem(TRIED);
    if (crossOriginIsolated || hasTried || window.top !== window) return false;
    const { serviceWorker } = navigator;
    const active = serviceWorker.register('isolation-worker.js').then(() => serviceWorker.ready);
    if (!(await Promise.race([active, new Promise((giveUp) => setTimeout(giveUp, PATIENCE_MS))]))) return false;
    sessionStorage.setItem(TRIED, '');
    location.reload();
    return true;
  } catch {
    // Plain HTTP has no service workers, and a browser may forbid storage.
    return false;
  }
}
