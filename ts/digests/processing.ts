// Written by `make digests`.
// prettier-ignore
export default {
};
