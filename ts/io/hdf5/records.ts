// The members of a compound datatype (HDF5 file format specification, IV.A.2.d).
import { type Datatype, parseDatatype, product } from './messages.js';
import { Cursor } from './space.js';

const CLASS = { opaque: 5, compound: 6, enumeration: 8, varying: 9, array: 10 };
/** The bytes of the properties of integers, floats, times and bit fields, by their class. */
const PROPERTY_BYTES = [4, 12, 2, 0, 4];
const MOST_NESTING = 16;

/** A member of a record, at any depth. A type that is no record is its own only member, without a name. */
export interface Member {
  path: string[];
  offset: number;
  type: Datatype;
  /** Set for an array: its elements. */
  count?: number;
}

/** Before version 3, a name is padded to eight bytes. */
function nameIn(body: Cursor, version: number): string {
  const start = body.at;
  const name = body.string();
  if (version < 3) body.skip((start - body.at) & 7);
  return name;
}

/** Reads a whole datatype message. */
export function membersIn(body: Cursor, depth = 0): Member[] {
  if (depth > MOST_NESTING) body.space.damaged('a datatype is nested too deeply');
  const type = parseDatatype(new Cursor(body.space, body.bytes).skip(body.at));
  const [first, low, high] = body.take(4);
  const size = body.uint(4);
  const kind = first & 15;
  const version = first >> 4;
  const count = low + 256 * high;
  if (kind === CLASS.compound)
    return body
      .list(count, () => {
        const name = nameIn(body, version);
        const offset = body.uint(version < 3 ? 4 : Math.ceil((32 - Math.clz32(size)) / 8));
        if (version === 1) body.skip(28);
        return membersIn(body, depth + 1).map((member) => ({
          ...member,
          path: [name, ...member.path],
          offset: offset + member.offset,
        }));
      })
      .flat();
  if (kind === CLASS.array) {
    const rank = body.uint(1);
    const shape = body.skip(version < 3 ? 3 : 0).list(rank, () => body.uint(4));
    const [element, ...others] = membersIn(body.skip(version < 3 ? 4 * rank : 0), depth + 1);
    if (element?.path.length === 0 && others.length === 0)
      return [{ ...element, count: product(shape) * (element.count ?? 1) }];
  } else if (kind === CLASS.enumeration || kind === CLASS.varying) {
    membersIn(body, depth + 1);
    if (kind === CLASS.enumeration) body.skip(body.list(count, () => nameIn(body, version)).length * size);
  } else body.skip(kind === CLASS.opaque ? low : (PROPERTY_BYTES[kind] ?? 0));
  return [{ path: [], offset: 0, type }];
}
