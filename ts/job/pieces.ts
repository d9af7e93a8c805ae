// The pieces into which units.ts cuts an analysis's work.

/** Units `first` to before `end`. */
export interface Span {
  first: number;
  end: number;
}

/** Consecutive units of one group, counted from the group's first. */
export interface Piece extends Span {
  group: number;
}

export interface Done<Value> extends Piece {
  value: Value;
}

/** Stands between an analysis and its pieces: a shard stores its share of them, and a gather reads them all back. */
export type Parts = <Value>(
  counts: readonly number[],
  compute: (share: Span) => AsyncIterable<Done<Value>>,
) => AsyncIterable<Done<Value>>;
