// Written by `make digests`.
// prettier-ignore
export default {
  'formula.operations': 'e39cb9ee3a4745d7d2349018c398821bb04f6a5502818b5ba85e7264f2a6c7c1',
  'formula.walk': '41f65df22bec1bce7402b0c49287ba836619c9e19e4e6a295a3e0b8ed7781fe2',
};
