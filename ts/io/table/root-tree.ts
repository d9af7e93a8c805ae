// A TTree as a table. Each leaf is a column of numbers, text or lists, named by its path through any split branches.
import { InputError } from '../../base/errors.js';
import { ColumnBuilder, memberOf } from './column-builder.js';
import { type Branch, type Leaf, type Tree, treeProcess, TSelector } from './jsroot.js';
import type { Table } from './table.js';

/** What ROOT accepts as an end of a packed float's range, beside numbers. */
const ANGLES = new Map(Object.entries({ pi: 1, '2pi': 2, '2*pi': 2, twopi: 2, 'pi/2': 0.5, 'pi/4': 0.25 }));
/** A float without a range keeps a mantissa of fewer bits than this. */
const MANTISSA_BITS = 15;

interface Field {
  name: string;
  branch: Branch;
  /** Of a branch that is a list of leaves, or holds whole objects. */
  members: string[];
  isFloat16: boolean;
}

const place = (row: number): string => `entry ${row}`;

/** A leaf of Double32_t or Float16_t has [low, high, bits] in its title. This gives what JSROOT's reader takes of that. */
function packingOf({ fTitle }: Leaf): Leaf['$packing'] {
  const [, range = '0,0'] = /\[([^\]]*,[^\]]*)\]/.exec(fTitle) ?? [];
  const [low, high, given] = range.split(',').map((text) => {
    const turns = ANGLES.get(text.trim().toLowerCase().replace(/^-/, ''));
    return turns === undefined ? Number(text) : (text.includes('-') ? -turns : turns) * Math.PI;
  });
  const bits = given >= 2 && given <= 32 ? given : 32;
  if (low < high) return { fFactor: (bits < 32 ? (1 << bits) >>> 0 : 0xffffffff) / (high - low), fXmin: low };
  return { fFactor: 0, fXmin: bits < MANTISSA_BITS ? bits : 0 };
}

/** A sub-branch's name may hold its parents' already. */
function pathOf(parent: string, own: string): string {
  const name = own.replace(/\[.*|\.$/g, '');
  const parts = parent.split('.');
  const shared = parts.findIndex((_, k) => `${name}.`.startsWith(`${parts.slice(k).join('.')}.`));
  return [...(shared < 0 ? parts : parts.slice(0, shared)), name].filter((part) => part !== '').join('.');
}

function fieldsOf({ fBranches }: Branch, parent = ''): Field[] {
  return (fBranches?.arr ?? []).flatMap((branch): Field[] => {
    const name = pathOf(parent, branch.fName);
    if (branch.fBranches?.arr.length) return fieldsOf(branch, name);
    const leaves = branch.fLeaves?.arr ?? [];
    return leaves.map((leaf) => {
      if (/^TLeaf(D32|F16)$/.test(leaf._typename)) leaf.$packing = packingOf(leaf);
      const members = leaves.length > 1 ? [leaf.fName] : [];
      return { name: [name, ...members].join('.'), branch, members, isFloat16: leaf._typename === 'TLeafF16' };
    });
  });
}

/** A branch at a time, as JSROOT cannot give both a list and the branch that counts it. */
async function readBranch(
  tree: Tree,
  branch: Branch,
  wanted: readonly { field: Field; builder: ColumnBuilder }[],
): Promise<void> {
  const selector = new TSelector();
  selector.addBranch(branch, 'cell');
  // What is thrown within JSROOT's loop would be lost.
  let failure: unknown;
  selector.Process = () => {
    const { cell } = selector.tgtobj;
    try {
      for (const { field, builder } of failure ? [] : wanted) {
        const value = memberOf(cell, field.members);
        if (Array.isArray(value) ? value.length > 0 && value[0] === undefined : value === undefined)
          throw new InputError(`${builder.where}: there is no such member`);
        builder.push(field.isFloat16 && typeof value === 'number' ? Math.fround(value) : value);
      }
    } catch (error) {
      failure = error;
    }
  };
  if (tree.fEntries > 0) await treeProcess(tree, selector);
  if (failure) throw failure;
  const { rows } = wanted[0].builder;
  if (rows !== tree.fEntries)
    throw new Error(`a basket fails its checksum or does not inflate, after ${rows} of ${tree.fEntries} entries`);
}

export function treeTable(name: string, tree: Tree): Table {
  const fields = fieldsOf(tree);
  return {
    name,
    names: fields.map((field) => field.name),
    place,
    findMember(path) {
      const known = fields.findIndex((field) => field.name === path);
      const whole = fields.find((field) => field.members.length === 0 && path.startsWith(`${field.name}.`));
      if (known >= 0 || !whole) return known >= 0 ? known : undefined;
      return fields.push({ ...whole, name: path, members: path.slice(whole.name.length + 1).split('.') }) - 1;
    },
    async read(places, asText) {
      const all = places.map((at) => ({
        field: fields[at],
        builder: new ColumnBuilder(`${name}, branch ${fields[at].name}`, asText.has(at), place),
      }));
      for (const branch of new Set(all.map(({ field }) => field.branch)))
        await readBranch(
          tree,
          branch,
          all.filter(({ field }) => field.branch === branch),
        );
      return all.map(({ builder }) => builder.finish());
    },
  };
}
