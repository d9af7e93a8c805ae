// The engines that run the filter bank, which differ in what they keep of its results.
#include "calls/cubes.hpp"
#include "core/primitives.hpp"
#include "cubes/bank_request.hpp"

namespace isobit::cubes {
namespace {

// Every filter's planes, one filter after another.
void filter(const calls::CubesFilter& call) {
  BankRequest request(call);
  request.bank.filtered = call.makeFiltered(request.outputs).data;
  request.run();
}
ISOBIT_ENGINE(filter);

// The key of each voxel's highest score, ±√((value/sigma)² + bonus), among the filters that are beyond their cuts
// there.
void score(const calls::CubesScore& call) {
  BankRequest request(call);
  const auto scores = call.makeScores(volume(request.bank.size));
  request.bank.scores = zeroed(scores).data;
  request.run();
}
ISOBIT_ENGINE(score);

// The values of cubes.filter that are beyond their filters' cuts, in order, with their places.
void findCandidates(const calls::CubesCandidates& call) {
  BankRequest request(call);
  require(request.outputs <= INT32_MAX, "the box is too large");
  const Buffer<i32> counter(1);
  // If there are more than expected, the first pass has counted them.
  for (i64 room = request.outputs / 64;;) {
    const Buffer<u64> keyBuffer(room);
    const Buffer<i32> bitBuffer(room);
    request.bank.candidates = {keyBuffer.span(), bitBuffer.span().data, zeroed(counter.span()).data};
    request.run();
    const i32 count = toHost(counter.span())[0];
    if (count > room) {
      room = count;
      continue;
    }
    const auto keys = keyBuffer.span().slice(0, count);
    const auto bits = bitBuffer.span().slice(0, count), places = call.makePlaces(count);
    const auto values = call.makeValues(count);
    sortPairs(keys, bits, 31);
    return parallelFor(
        count, ISOBIT_KERNEL(Index i) { places[i] = i32(keys[i]), values[i] = bitCast<f32>(bits[i]); });
  }
}
ISOBIT_ENGINE(findCandidates);

// A plane of `values` stands for `step` planes of `present`.
Tuple<f64, 2> sumNegatives(Span<const f32> values, Span<const f32> present, i32 area, i32 step, f32 limit) {
  const Buffer<Tuple<f64, 2>> buffer(area ? values.size / area : 0);
  const Span<Tuple<f64, 2>> planes = buffer.span();
  forEachTeam(
      planes.size, 0, ISOBIT_KERNEL(Team & team, Index plane) {
        const f32 *const own = &values[plane * area], *const voxels = &present[plane * step * area];
        const auto counts = [=](i32 i) { return i32(own[i] < 0) & i32(own[i] > -limit) & i32(voxels[i] != 0); };
        const i32 count = team.total(area, counts);
        const f32 squares = team.sum(area, [=](i32 i) { return counts(i) ? square(own[i]) : 0.0f; });
        team.once([&] { planes[plane] = Tuple<f64, 2>{f64(count), f64(squares)}; });
      });
  return orderedSum<Tuple<f64, 2>>(
      planes.size, ISOBIT_KERNEL(Index plane) { return planes[plane]; });
}

// Of one filter's planes from `first`, the number and the sum of squares of the negative values, which emission does
// not reach, without those beyond four times their r.m.s. Only the voxels that are not zero in `present` count.
void negativeNoise(const calls::CubesNegativeNoise& call) {
  const Triple size = tripleOf(call.size);
  const auto filtered = call.filtered(), present = call.present();
  const i32 step = i32(call.step);
  require(present.size >= volume(size) && i64(size.x) * size.y <= INT32_MAX, "the box is not within what is present");
  const i32 area = size.x * size.y;
  const Index first = Index(inRange(call.first, 0, filtered.size));
  const auto values =
      filtered.slice(first, Index(inRange(i64(area) * divideUp(size.z, step), 0, filtered.size - first)));
  const auto rough = sumNegatives(values, present, area, step, 1e15f);
  const auto sums = sumNegatives(values, present, area, step, f32(4 * std::sqrt(rough[1] / greater(rough[0], 1.0))));
  call.setCount(sums[0]);
  call.setSquares(sums[1]);
}
ISOBIT_ENGINE(negativeNoise);

}  // namespace
}  // namespace isobit::cubes
