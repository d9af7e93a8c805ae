// Groups, datasets and attributes, and the links between them, within a file and across files.
import { baseName, sibling, type ByteSource, type FileSystem } from '../../base/source.js';
import { openContent } from '../compression.js';
import { Dataset } from './dataset.js';
import { parseFilters } from './filters.js';
import { parseLayout } from './layout.js';
import {
  decodeValues,
  MESSAGE,
  messageBody,
  parseAttribute,
  parseDataspace,
  parseDatatype,
  parseFillValue,
  parseLink,
  product,
  readObjectHeader,
  type Link,
  type Message,
} from './messages.js';
import { type Member, membersIn } from './records.js';
import { Cursor, Space } from './space.js';
import { fractalHeap, oldTreeEntries, treeRecords } from './trees.js';

/** As in the HDF5 library. */
const MAX_LINK_DEPTH = 16;
const MAX_VALUES = 10_000_000;

/** What the objects reached from one file share. */
export interface Hdf5Session {
  fileSystem: FileSystem;
  files: Map<string, Hdf5Object>;
  /** The files that links named and that are not there. */
  absent: Set<string>;
  recent: { chunks: Map<string, Promise<Uint8Array>> };
}

export class Hdf5Object {
  private cachedLinks?: Promise<Map<string, Link>>;
  private cachedDataset?: Promise<Dataset | undefined>;
  private constructor(
    readonly session: Hdf5Session,
    readonly space: Space,
    /** Within its own file. */
    readonly path: string,
    private readonly messages: Message[],
    /** The file's objects by address. */
    private readonly known: Map<number, Hdf5Object>,
  ) {}

  /** A file's root group. */
  static async open(fileSystem: FileSystem, source: ByteSource, session?: Hdf5Session): Promise<Hdf5Object> {
    const space = await Space.open(source);
    const shared = session ?? { fileSystem, files: new Map(), absent: new Set(), recent: { chunks: new Map() } };
    const root = new Hdf5Object(shared, space, '', await readObjectHeader(space, space.root), new Map());
    root.known.set(space.root, root);
    return root;
  }

  get name(): string {
    return `${this.space.source.name}:${this.path || '/'}`;
  }

  private body(type: number): Promise<Cursor> | undefined {
    const message = this.messages.find((candidate) => candidate.type === type);
    return message && messageBody(this.space, message);
  }

  /** Links or attributes: a few are messages in the header, and many are in a heap that `info` points to. */
  private async members(type: number, infoType: number): Promise<Cursor[]> {
    const { space } = this;
    const found = this.messages
      .filter((message) => message.type === type && !message.shared)
      .map(({ bytes }) => new Cursor(space, bytes));
    const info = await this.body(infoType);
    if (!info) return found;
    const isLink = type === MESSAGE.link;
    const heapAddress = info.skip(info.skip(1).uint(1) & 1 ? (isLink ? 8 : 2) : 0).address();
    if (heapAddress === Infinity) return found;
    const heap = await fractalHeap(space, heapAddress);
    const stored = await Promise.all(
      (await treeRecords(space, info.address())).map((record) => heap(record.skip(isLink ? 4 : 0))),
    );
    return [...found, ...stored.filter((member) => member !== undefined)];
  }

  private async symbolTable(): Promise<[string, Link][]> {
    const { space } = this;
    const table = await this.body(MESSAGE.symbolTable);
    if (!table) return [];
    const tree = table.address();
    const heap = (await space.signed('HEAP', table.address(), 32)).skip(4);
    const size = heap.length();
    const names = (await space.read(heap.skip(space.lengthBytes).address(), size)).bytes;
    const nameAt = (offset: number): string => new Cursor(space, names).skip(offset).string();
    const links: [string, Link][] = [];
    for (const { child } of await oldTreeEntries(space, tree, space.lengthBytes)) {
      const count = (await space.signed('SNOD', child, 8)).skip(2).uint(2);
      const node = await space.read(child + 8, count * (2 * space.addressBytes + 24));
      node.list(count, () => {
        const [name, address, isSoft, scratch] = [
          nameAt(node.address()),
          node.address(),
          node.uint(4) === 2,
          node.skip(4).part(16),
        ];
        links.push([name, isSoft ? { path: nameAt(scratch.uint(4)) } : { address }]);
      });
    }
    return links;
  }

  /** A group's links, in the order of their names. */
  links(): Promise<Map<string, Link>> {
    const read = async (): Promise<Map<string, Link>> => {
      const links = [
        ...(await this.symbolTable()),
        ...(await this.members(MESSAGE.link, MESSAGE.linkInfo)).map(parseLink),
      ];
      return new Map(links.sort(([a], [b]) => (a < b ? -1 : 1)));
    };
    return (this.cachedLinks ??= read());
  }

  /** The root of a file that this one names. Data sets get moved and compressed, so one that is not there is sought beside this file. */
  async linkedFile(name: string): Promise<Hdf5Object | undefined> {
    const { fileSystem, files, absent } = this.session;
    const here = this.space.source.name;
    const beside = sibling(here, baseName(name));
    const stated = /^([/\\]|\w:)/.test(name) ? name : sibling(here, name);
    for (const path of [stated, beside, `${beside}.gz`, `${beside}.bz2`]) {
      if (!files.has(path) && (await fileSystem.isFile(path)))
        files.set(
          path,
          await Hdf5Object.open(fileSystem, await openContent(fileSystem, path, { sparse: true }), this.session),
        );
      if (files.has(path)) return files.get(path);
    }
    absent.add(baseName(name));
    return undefined;
  }

  private async child(name: string, depth: number): Promise<Hdf5Object | undefined> {
    const link = (await this.links()).get(name);
    if (!link) return undefined;
    if ('path' in link) {
      if (depth >= MAX_LINK_DEPTH) this.space.damaged(`the link ${name} leads in a circle`);
      return (link.file === undefined ? this : await this.linkedFile(link.file))?.get(link.path, depth + 1);
    }
    const { session, space, known } = this;
    if (!known.has(link.address))
      known.set(
        link.address,
        new Hdf5Object(session, space, `${this.path}/${name}`, await readObjectHeader(space, link.address), known),
      );
    return known.get(link.address);
  }

  /** Undefined where the path, or a link on it, leads nowhere. */
  async get(path: string, depth = 0): Promise<Hdf5Object | undefined> {
    let object = path.startsWith('/') ? this.known.get(this.space.root) : this;
    for (const name of path.split('/')) if (name !== '' && name !== '.') object = await object?.child(name, depth);
    return object;
  }

  /** Empty if there is no such attribute. */
  async attribute(name: string): Promise<(number | string)[]> {
    const attributes = new Map((await this.members(MESSAGE.attribute, MESSAGE.attributeInfo)).map(parseAttribute));
    return attributes.get(name)?.() ?? [];
  }

  /** Undefined for a group. */
  async shape(): Promise<number[] | undefined> {
    const body = await this.body(MESSAGE.dataspace);
    return body && parseDataspace(body).shape;
  }

  /** Of a dataset's type. */
  async recordMembers(): Promise<Member[]> {
    const body = await this.body(MESSAGE.datatype);
    return body ? membersIn(body) : [];
  }

  private async fillValue(): Promise<Uint8Array | undefined> {
    const body = await this.body(MESSAGE.fillValue);
    if (body) return parseFillValue(body);
    const old = await this.body(MESSAGE.oldFillValue);
    return old?.take(old.uint(4));
  }

  /** Undefined for a group. */
  dataset(): Promise<Dataset | undefined> {
    const open = async (): Promise<Dataset | undefined> => {
      const types = [MESSAGE.dataspace, MESSAGE.datatype, MESSAGE.layout, MESSAGE.filters, MESSAGE.externalFiles];
      const [dataspace, datatype, layout, filters, external] = await Promise.all(types.map((type) => this.body(type)));
      if (!dataspace || !datatype || !layout) return undefined;
      if (external) this.space.unsupported(`storage in raw external files, which ${this.path} uses,`);
      const parts = {
        name: this.path,
        ...parseDataspace(dataspace),
        type: parseDatatype(datatype),
        layout: await parseLayout(layout),
        filters: filters ? parseFilters(filters) : [],
        fill: await this.fillValue(),
      };
      return Dataset.open(this.session.fileSystem, this.space, parts, this.session.recent);
    };
    return (this.cachedDataset ??= open());
  }

  /** A dataset's elements, flattened. */
  async values(): Promise<(number | string)[]> {
    const dataset = await this.dataset();
    if (!dataset) return [];
    if (product(dataset.parts.shape) > MAX_VALUES)
      this.space.damaged(`${this.path} has more than ${MAX_VALUES} values`);
    return decodeValues(this.space, dataset.parts.type, await dataset.read());
  }
}
