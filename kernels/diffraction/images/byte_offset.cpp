// Byte-offset decoding and encoding in parallel within a frame.
//
// Where a token starts depends on all the bytes before it, but only through one number: how far the last token of a
// piece of the stream reaches into the next piece, from 0 to 14 bytes. So each piece is first summarised as a map from
// that number on entry to that on exit. Chaining the maps gives every piece its true entry; a scan of the pieces'
// token counts and sums gives it its first pixel and the value before that; then all pieces decode at once.
#include "diffraction/images/byte_offset.hpp"

#include "calls/diffraction/images.hpp"
#include "core/primitives.hpp"

namespace isobit::images {
namespace {

// One lane's share. It is an odd number of words, so that lanes read from different banks of shared memory.
constexpr i32 PIECE = 60;
constexpr i32 CHUNK = PIECE * TEAM_LANES;
constexpr i32 STAGED_WORDS = (CHUNK + LONGEST_TOKEN + 1) / 4;
constexpr Index STAGED_ROOM = Team::room<u32>(STAGED_WORDS);

// Four bits of exit for each entry.
struct Transition {
  u64 exits;
  ISOBIT_HD i32 operator()(i32 entry) const { return exits >> 4 * entry & 15; }
};

// Pixels, and the sum of their differences.
using Progress = Tuple<u32, 2>;

struct Piece {
  Progress before;  // within its chunk
  i32 entry;
};

// A team's copy of one chunk of one frame.
struct Chunk {
  Index frame;
  const u8* bytes;
  // Of the frame, from the chunk's start; more than a chunk can look at counts as that much.
  i32 available;

  ISOBIT_DEVICE Chunk(Team& team, const Decoding& job, Index task, Index chunks) : frame(task / chunks) {
    const Index first = task % chunks * CHUNK;
    available = i32(clamp<Index>(job.extents[frame].length - first, 0, 4 * STAGED_WORDS));
    u32* const staged = team.scratch<u32>(STAGED_WORDS);
    bytes = reinterpret_cast<const u8*>(staged);
    if (available == 0) return;
    const u32* const from = reinterpret_cast<const u32*>(&job.bytes[job.extents[frame].offset + first]);
    team.forEach(STAGED_WORDS, [&](i32 i) { staged[i] = 4 * i < available ? from[i] : 0; });
  }

  ISOBIT_DEVICE Transition transition(i32 piece) const {
    const u8* const start = bytes + piece * PIECE;
    u64 escapes = 0;
    for (int word = 0; word < PIECE / 4; ++word) {
      const u32 four = reinterpret_cast<const u32*>(start)[word];
      const u32 found = four & 0x80808080 & ~((four & 0x7f7f7f7f) + 0x7f7f7f7f);
      escapes |= u64((found >> 7) * 0x10204080 >> 28) << 4 * word;
    }
    const auto exitFrom = [&](i32 at) {
      while (at < PIECE && escapes >> at) {
        at += lowestBit(escapes >> at);
        at += readToken(start + at).length;
      }
      return u64(greater(at - PIECE, 0));
    };
    // Entries that differ only by plain bytes meet at the next escape.
    u64 exits = 0, exit = exitFrom(LONGEST_TOKEN);
    for (int entry = LONGEST_TOKEN - 1; entry >= 0; --entry) {
      if (escapes >> entry & 1) exit = exitFrom(entry);
      exits = exits << 4 | exit;
    }
    return {exits};
  }

  // visit(difference) for each whole token that starts in the piece.
  template <class Visit>
  ISOBIT_DEVICE void forEachToken(i32 piece, i32 entry, Visit visit) const {
    const i32 end = lesser((piece + 1) * PIECE, available);
    for (i32 at = piece * PIECE + entry; at < end;) {
      const Token token = readToken(bytes + at);
      at += token.length;
      if (at <= available) visit(token.difference);
    }
  }
};

void findTransitions(Decoding job, Index chunks, Span<Transition> ofPieces, Span<Transition> ofChunks) {
  forEachTeam(
      ofChunks.size, STAGED_ROOM + Team::room<Transition>(TEAM_LANES), ISOBIT_KERNEL(Team & team, Index task) {
        const Chunk chunk(team, job, task, chunks);
        Transition* const maps = team.scratch<Transition>(TEAM_LANES);
        team.forEach(TEAM_LANES, [&](i32 piece) {
          ofPieces[task * TEAM_LANES + piece] = maps[piece] = chunk.available ? chunk.transition(piece) : Transition{};
        });
        const u64 exits = team.total(LONGEST_TOKEN, [&](i32 entry) {
          i32 state = entry;
          for (int piece = 0; piece < TEAM_LANES; ++piece) state = maps[piece](state);
          return u64(state) << 4 * entry;
        });
        team.once([&] { ofChunks[task] = {exits}; });
      });
}

// Replaces each of a frame's items by the state that enters it. A team stages them, so that only the steps are serial.
template <class Item, class Step>
ISOBIT_DEVICE Item chain(Team& team, Span<Item> items, Step step) {
  constexpr i32 STAGE = 256;
  Item* const staged = team.scratch<Item>(STAGE + 1);
  team.once([&] { staged[STAGE] = {}; });
  for (Index first = 0; first < items.size; first += STAGE) {
    const i32 count = i32(lesser<Index>(STAGE, items.size - first));
    team.forEach(count, [&](i32 i) { staged[i] = items[first + i]; });
    team.once([&] {
      Item state = staged[STAGE];
      for (i32 i = 0; i < count; ++i) {
        const Item item = staged[i];
        staged[i] = state;
        state = step(state, item);
      }
      staged[STAGE] = state;
    });
    team.forEach(count, [&](i32 i) { items[first + i] = staged[i]; });
  }
  return staged[STAGE];
}
constexpr Index CHAIN_ROOM = Team::room<u64>(257);

void countTokens(Decoding job, Index chunks, Span<const Transition> ofPieces, Span<const Transition> entries,
                 Span<Piece> pieces, Span<Progress> totals) {
  const Index room = STAGED_ROOM + Team::room<Transition>(TEAM_LANES) + Team::room<Piece>(TEAM_LANES);
  forEachTeam(
      totals.size, room, ISOBIT_KERNEL(Team & team, Index task) {
        const Chunk chunk(team, job, task, chunks);
        Transition* const maps = team.scratch<Transition>(TEAM_LANES);
        Piece* const own = team.scratch<Piece>(TEAM_LANES);
        team.forEach(TEAM_LANES, [&](i32 piece) { maps[piece] = ofPieces[task * TEAM_LANES + piece]; });
        team.forEach(TEAM_LANES, [&](i32 piece) {
          i32 entry = entries[task](0);
          for (i32 before = 0; before < piece; ++before) entry = maps[before](entry);
          Progress made{};
          chunk.forEachToken(piece, entry, [&](u32 difference) { made = made + Progress{{1, difference}}; });
          own[piece] = {made, entry};
        });
        team.forEach(TEAM_LANES, [&](i32 piece) {
          Progress before{};
          for (i32 i = 0; i < piece; ++i) before = before + own[i].before;
          pieces[task * TEAM_LANES + piece] = {before, own[piece].entry};
          if (piece == TEAM_LANES - 1) totals[task] = before + own[piece].before;
        });
      });
}

void writePixels(Decoding job, Index chunks, Span<const Piece> pieces, Span<const Progress> starts) {
  forEachTeam(
      starts.size, STAGED_ROOM + Team::room<u32>(CHUNK), ISOBIT_KERNEL(Team & team, Index task) {
        const Progress start = starts[task];
        if (start[0] >= u64(job.area)) return;
        const Chunk chunk(team, job, task, chunks);
        u32* const values = team.scratch<u32>(CHUNK);
        const i32 made = team.total(TEAM_LANES, [&](i32 i) {
          const Piece piece = pieces[task * TEAM_LANES + i];
          u32 place = piece.before[0], value = start[1] + piece.before[1];
          chunk.forEachToken(i, piece.entry, [&](u32 difference) { values[place++] = value += difference; });
          return i32(place - piece.before[0]);
        });
        const u32 kept = ~0u >> (32 - 8 * job.type.bytes);
        Tally tally{};
        job.write(
            team, chunk.frame, start[0], i32(lesser<Index>(made, job.area - start[0])),
            [&](i32 i) { return job.type.widen(values[i] & kept); }, tally);
        job.count(chunk.frame, tally);
      });
}

constexpr Index ENCODED_RUN = 32;

// put(byte) for the code of a run of a frame's pixels. Masked and saturated pixels are stored as `codes` says.
template <class Put>
ISOBIT_DEVICE void encodeRun(const i32* frame, Index first, Index end, Tuple<i32, 2> codes, Put put) {
  const auto stored = [&](Index i) {
    return u32(frame[i] == MASKED ? codes[0] : frame[i] == SATURATED ? codes[1] : frame[i]);
  };
  const auto putBytes = [&](i64 value, int count) {
    for (int byte = 0; byte < count; ++byte) put(u8(value >> 8 * byte));
  };
  u32 previous = first ? stored(first - 1) : 0;
  for (Index i = first; i < end; previous = stored(i++)) {
    const i64 difference = i32(stored(i) - previous);
    int bytes = 1;
    for (; bytes < 8 && greater(difference, -difference) >= i64(1) << (8 * bytes - 1); bytes *= 2)
      putBytes(i64(1) << (8 * bytes - 1), bytes);
    putBytes(difference, bytes);
  }
}

void encodeByteOffset(const calls::ImagesEncodeByteOffset& call) {
  const FrameShape shape = FrameShape::of(call);
  require(shape.size() <= INT32_MAX / LONGEST_TOKEN, "the batch has too many pixels");
  const auto pixels = call.pixels(shape.size());
  const Tuple<i32, 2> codes{{-1, i32(call.overload)}};
  const Index area = shape.area(), runs = divideUp(area, ENCODED_RUN);
  const Buffer<i32> offsetBuffer(runs * shape.frames + 1);
  const auto offsets = zeroed(offsetBuffer.span());
  parallelFor(
      offsets.size - 1,
      ISOBIT_KERNEL(Index run) {
        const Index first = run % runs * ENCODED_RUN;
        i32 size = 0;
        encodeRun(&pixels[run / runs * area], first, lesser(first + ENCODED_RUN, area), codes, [&](u8) { ++size; });
        offsets[run] = size;
      },
      256);
  const auto bytes = call.makeBytes(exclusiveScan(offsets));
  const auto ends = call.makeEnds(shape.frames);
  parallelFor(
      offsets.size - 1,
      ISOBIT_KERNEL(Index run) {
        const Index first = run % runs * ENCODED_RUN;
        u8* to = &bytes[offsets[run]];
        encodeRun(&pixels[run / runs * area], first, lesser(first + ENCODED_RUN, area), codes,
                  [&](u8 byte) { *to++ = byte; });
        if (first == 0) ends[run / runs] = offsets[run + runs];
      },
      256);
}
ISOBIT_ENGINE(encodeByteOffset);

}  // namespace

void decodeByteOffset(ByteOffsetDecoding& decoding) {
  const Decoding job = decoding;
  const Index frames = job.extents.size, chunks = divideUp(decoding.longest, CHUNK);
  const i64 tasks = i64(frames) * chunks;
  const Buffer<Transition> ofPieces(tasks * TEAM_LANES), chunkMaps(tasks);
  const Buffer<Piece> pieces(tasks * TEAM_LANES);
  const Buffer<Progress> chunkProgress(tasks);
  const auto ofChunks = chunkMaps.span();
  const auto progress = chunkProgress.span();

  findTransitions(job, chunks, ofPieces.span(), ofChunks);
  // A chunk's entry is kept as the map that takes 0 there.
  forEachTeam(
      frames, CHAIN_ROOM, ISOBIT_KERNEL(Team & team, Index frame) {
        chain(team, ofChunks.slice(frame * chunks, chunks),
              [](Transition entry, Transition map) { return Transition{u64(map(entry(0)))}; });
      });
  countTokens(job, chunks, ofPieces.span(), ofChunks, pieces.span(), progress);
  forEachTeam(
      frames, CHAIN_ROOM, ISOBIT_KERNEL(Team & team, Index frame) {
        const Progress total =
            chain(team, progress.slice(frame * chunks, chunks), [](Progress a, Progress b) { return a + b; });
        if (total[0] < u64(job.area)) team.once([&] { job.refuse(frame); });
      });
  writePixels(job, chunks, pieces.span(), progress);
}

}  // namespace isobit::images
