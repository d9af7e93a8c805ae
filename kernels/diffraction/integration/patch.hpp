// The rectangle of pixels that is looked at about a predicted spot.
#pragma once

#include "diffraction/integration/layout.hpp"
#include "diffraction/integration/spot_shape.hpp"

namespace isobit::diffraction {

// In standard deviations.
constexpr f32 SIGNAL_RADIUS = 3.6f, GAP_RADIUS = 4.3f;

// The ring has room for twice the signal's pixels, and for 100 at least. `area` is the product of a spot's two sigmas.
ISOBIT_HD inline f32 outerRadius(f32 area) {
  return std::sqrt(square(GAP_RADIUS) + greater(2 * square(SIGNAL_RADIUS), 100 / (f32(PI) * area)));
}

struct Patch {
  f32 x, y;  // the spot's
  i32 frame;
  SpotShape shape;
  // The ring's outer radius in standard deviations, and its half-sides in pixels.
  f32 outer, reachX, reachY;
  // The width is in whole vectors of four.
  i32 left, top, width, height;
  // The columns and rows of the patch that lie on the spot's panel. Pixels stored beyond its edge lie somewhere else.
  i32 firstColumn, endColumn, firstRow, endRow;
};

// What places the patches of a call's spots.
struct Patches {
  Instrument instrument;
  SpotSizes sizes;
  Layout layout;
  // No patch reaches further from its spot, in pixels.
  i32 maxReach;

  Patches(const calls::SpotPatches& call, const HeldDetector& held)
      : instrument(held),
        sizes(instrument, call.sizes),
        layout(call, instrument.detector.width, instrument.detector.height, INT32_MAX) {
    const f32 sigma = sizes.largest();
    maxReach = lesser(i32(sigma * outerRadius(sigma * sigma)) + 1, 22);
  }

  ISOBIT_HD Patch around(i32 spot) const {
    Patch patch;
    const f32 x = patch.x = clamp(layout.places[2 * Index(spot)], -1e3f, 4e4f);
    const f32 y = patch.y = clamp(layout.places[2 * Index(spot) + 1], -1e3f, 4e4f);
    patch.frame = layout.frameOf(spot);
    const Panel panel = instrument.detector.panelAt({x, y});
    patch.shape = sizes.at(panel, x, y);
    patch.outer = outerRadius(patch.shape.sigmaU * patch.shape.sigmaV);
    patch.reachX = lesser(patch.outer * patch.shape.reachX(), f32(maxReach));
    patch.reachY = lesser(patch.outer * patch.shape.reachY(), f32(maxReach));
    patch.left = floorToInt(x - patch.reachX + 0.5f);
    patch.top = floorToInt(y - patch.reachY + 0.5f);
    patch.width = (lesser(floorToInt(x + patch.reachX + 0.5f) - patch.left, 2 * maxReach + 1) + 3) & ~3;
    patch.height = lesser(floorToInt(y + patch.reachY + 0.5f) - patch.top, 2 * maxReach + 1);
    patch.firstColumn = clamp(panel.left - patch.left, 0, patch.width);
    patch.endColumn = clamp(panel.right - patch.left, patch.firstColumn, patch.width);
    patch.firstRow = clamp(panel.top - patch.top, 0, patch.height);
    patch.endRow = clamp(panel.bottom - patch.top, patch.firstRow, patch.height);
    return patch;
  }
};

}  // namespace isobit::diffraction
