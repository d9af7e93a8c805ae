// The digests of a commit's files, from a service that lists git trees as GitHub's REST API does ("Get a tree").
import { createHash } from 'node:crypto';
import * as z from 'zod/mini';
import { AnalysisError } from '../../base/errors.js';
import type { Downloader } from './node-web.js';

const listing = z.object({
  tree: z.array(z.object({ path: z.string(), sha: z.string().check(z.regex(/^[0-9a-f]{40}$/)) })),
});

/** What git calls a file with this content. */
export const blobId = (bytes: Uint8Array): string =>
  createHash('sha1').update(`blob ${bytes.length}\0`).update(bytes).digest('hex');

export class GitDigests {
  /** Each folder is asked for once, as GitHub allows only 60 such requests an hour. */
  private readonly trees = new Map<string, Promise<Map<string, string>>>();

  constructor(
    private readonly downloader: Downloader,
    private readonly address: string,
    private readonly commit: string,
  ) {}

  /** The id of the file at `path`, or undefined if the commit has none. */
  async of(path: string): Promise<string | undefined> {
    let id: string | undefined = this.commit;
    for (const name of path.split('/')) {
      if (!this.trees.has(id)) this.trees.set(id, this.entriesOf(id));
      id = (await this.trees.get(id)!).get(name);
      if (id === undefined) return undefined;
    }
    return id;
  }

  private async entriesOf(id: string): Promise<Map<string, string>> {
    const address = `${this.address}/${id}`;
    const bytes = await this.downloader.get(address);
    try {
      const { tree } = listing.parse(JSON.parse(new TextDecoder().decode(bytes)));
      return new Map(tree.map(({ path, sha }) => [path, sha]));
    } catch {
      throw new AnalysisError(`${address}: not a listing of the library's digests`);
    }
  }
}
