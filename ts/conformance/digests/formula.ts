// Written by `make digests`.
// prettier-ignore
export default {
  'formula.operations': '2946481f2fe8170a7a8f0923202f14d58bfe9fb6b4e6438bb5cfa7515f2e9270',
  'formula.walk': '41f65df22bec1bce7402b0c49287ba836619c9e19e4e6a295a3e0b8ed7781fe2',
};
