// Written by `make digests`.
// prettier-ignore
export default {
  'fitting.project': '93b8304c787a958aa65751098c83725605ce54d658a736ff2d866d082ab05927',
  'fitting.likelihood': 'a7d4163027f970ea3c0d20102fe7a8dd7be1e4c3d31cc1bcc75860eac79d3d68',
  'fitting.grid': '11ae49abeccb5ccdbda15b380ed0df877741c472084dffea2c4761424e4a799f',
};
