// Grows a mask shell by shell, for as long as the shells hold flux. A sum over a whole shell is far more sensitive to a
// source's faint outskirts than any filter, and it does not favour the voxels that noise has raised.
#include "cubes/sources/mask_noise.hpp"

namespace isobit::cubes {
namespace {

// The S/N that a shell needs: the first, and one after a shell that held flux, as a skirt seldom ends abruptly.
constexpr f64 FIRST_SHELL_SNR = 2.5, FURTHER_SHELL_SNR = 1.5;
constexpr int MOST_SHELLS = 12;

f64 sumOver(const Block& block, const Runs& runs) {
  f64 total = 0;
  forEachStretch(spanOf(runs), {}, block, [&](Index first, Index end) {
    for (Index i = first; i < end; ++i) total += block.values[i];
  });
  return total;
}

class GrowingMask {
 public:
  Runs mask;
  // False once a shell has needed voxels beyond the block.
  bool isWithinBlock = true;

  explicit GrowingMask(const calls::CubesGrowMask& call)
      : mask(maskOf(call.mask())), call_(call), block_(boxOf(call), call.signal()), canvas_(block_), noise_(call) {
    require(block_.holds(boxOfMask(mask)), "the mask is not within the box");
    canvas_.paint(mask, OWN);
    canvas_.paint(runsOf(call.others()), OTHER);
  }

  // Takes in a shell if it has that S/N.
  bool tryShell(Growth growth, f64 leastSnr) {
    const Triple margin{growth.pixels, growth.pixels, greater(growth.before, growth.after)};
    isWithinBlock &= block_.holds(grown(boxOfMask(mask), margin, tripleOf(call_.limits)));
    if (!isWithinBlock) return false;
    canvas_.paint(mask, SHELL, growth);
    const Runs shell = canvas_.maskOf(SHELL);
    const bool holdsFlux = !shell.empty() && !(snrOf(shell, growth) < leastSnr);
    canvas_.relabel(shell, holdsFlux ? OWN : 0);
    if (holdsFlux) mask = canvas_.maskOf(OWN);
    return holdsFlux;
  }

 private:
  static constexpr u8 OWN = 1, OTHER = 2, SHELL = 3;

  f64 snrOf(const Runs& shell, Growth growth) const {
    const f64 channels = growth.pixels > 0 ? call_.depth : growth.before + growth.after;
    const f64 variance = square(call_.unit) * (1 + channels / call_.baselineChannels) * noise_.varianceOver(shell) +
                         square(call_.floor * f64(voxelsIn(shell)));
    return f64(call_.sign) * sumOver(block_, shell) / std::sqrt(variance);
  }

  const calls::CubesGrowMask& call_;
  const Block block_;
  Canvas canvas_;
  const MaskNoise noise_;
};

void growMask(const calls::CubesGrowMask& call) {
  GrowingMask growing(call);
  const i32 pixels = i32(call.pixels), channels = i32(call.channels);
  std::vector<Growth> open{{pixels, 0, 0}, {0, channels, 0}, {0, 0, channels}};
  for (int round = 0; round < MOST_SHELLS; ++round) {
    const f64 leastSnr = round > 0 ? FURTHER_SHELL_SNR : call.isCore ? 0 : FIRST_SHELL_SNR;
    std::vector<Growth> stillOpen;
    for (const Growth growth : open)
      if (growing.tryShell(growth, leastSnr)) stillOpen.push_back(growth);
    open = stillOpen;
  }
  if (!growing.isWithinBlock) growing.mask.clear();
  send(call.makeGrown(4 * i64(growing.mask.size())), growing.mask);
}
ISOBIT_ENGINE(growMask);

void maskVariance(const calls::CubesMaskVariance& call) {
  call.setVariance(MaskNoise(call).varianceOver(maskOf(call.mask())));
}
ISOBIT_ENGINE(maskVariance);

}  // namespace
}  // namespace isobit::cubes
