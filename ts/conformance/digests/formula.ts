// Written by `make digests`.
// prettier-ignore
export default {
  'formula.operations': '2946481f2fe8170a7a8f0923202f14d58bfe9fb6b4e6438bb5cfa7515f2e9270',
  'formula.walk': 'f67687ba0830aa6a8cb38ae4552f931ce174e540f14d65df354332ec14e9e0d3',
};
