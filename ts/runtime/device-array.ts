// Arrays that stay on a backend between calls.

export const ARRAY_TYPES = {
  u8: Uint8Array,
  u16: Uint16Array,
  i32: Int32Array,
  u32: Uint32Array,
  i64: BigInt64Array,
  u64: BigUint64Array,
  f32: Float32Array,
  f64: Float64Array,
} as const;

export type ElementType = keyof typeof ARRAY_TYPES;

interface HostArrays {
  u8: Uint8Array;
  u16: Uint16Array;
  i32: Int32Array;
  u32: Uint32Array;
  i64: BigInt64Array;
  u64: BigUint64Array;
  f32: Float32Array;
  f64: Float64Array;
}

export type HostArray<T extends ElementType = ElementType> = HostArrays[T];

/** A handle, valid in the runtime that made it until it is freed. */
export interface DeviceArray<T extends ElementType = ElementType> {
  readonly handle: number;
  readonly type: T;
  /** In elements. */
  readonly length: number;
}
