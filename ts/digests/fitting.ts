// Written by `make digests`.
// prettier-ignore
export default {
  'fitting.project': '93b8304c787a958aa65751098c83725605ce54d658a736ff2d866d082ab05927',
  'fitting.likelihood': 'a7d4163027f970ea3c0d20102fe7a8dd7be1e4c3d31cc1bcc75860eac79d3d68',
  'fitting.grid': 'e46fa45bd5a15ea76685338c8fde359dcc4fce08a0c02eb56de2cf30303ce9fb',
};
