// Written by `make digests`.
// prettier-ignore
export default {
  'neutrons.trace': '9e857628c50baebccf3d95855765ec13bf5da078d2e8738555f3282582e9737c',
};
