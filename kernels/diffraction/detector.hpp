// The panels of a detector, in the imgCIF frame and in millimetres. A position on any of them is one in the stored
// frame.
#pragma once

#include "calls/diffraction.hpp"
#include "core/device.hpp"
#include "core/vec3.hpp"

namespace isobit::diffraction {

inline Vec3 vectorOf(const Tuple<f64, 3>& given) { return Vec3::at(given.values); }

struct Pixel {
  f64 x, y;
};

struct Panel {
  // The stored frame's corner, if the panel's plane went on that far; and the steps of one pixel.
  Vec3 origin, fast, slow;
  Vec3 normal;
  Mat3 toDetector;  // takes a ray to (x·w, y·w, w)
  f64 thickness, attenuation;
  // Its pixels in the stored frame, without the right and the bottom ones.
  i32 left, top, right, bottom;

  Panel(const calls::PanelPlane& plane, const calls::SweepGeometry& model)
      : origin(vectorOf(plane.origin)),
        fast(vectorOf(plane.fast)),
        slow(vectorOf(plane.slow)),
        normal(unit(cross(fast, slow))),
        toDetector(inverse(transpose(Mat3{fast, slow, origin}))),
        thickness(model.thickness),
        attenuation(model.attenuation),
        left(i32(plane.left)),
        top(i32(plane.top)),
        right(i32(inRange(plane.right, plane.left, model.width))),
        bottom(i32(inRange(plane.bottom, plane.top, model.height))) {}

  ISOBIT_HD bool holds(Pixel at) const { return at.x >= left && at.x < right && at.y >= top && at.y < bottom; }

  // By how many pixels a ray misses the panel; negative if it meets it.
  ISOBIT_HD f64 missedBy(Vec3 ray) const {
    const Vec3 w = toDetector * ray;
    if (!(w.z > 0)) return 1e30;
    const f64 x = w.x / w.z, y = w.y / w.z;
    return greater(greater(left - x, x - right), greater(top - y, y - bottom));
  }

  ISOBIT_HD Vec3 positionOf(Pixel at) const { return origin + at.x * fast + at.y * slow; }

  ISOBIT_HD bool hasDepth() const { return thickness * attenuation > 1e-6; }

  ISOBIT_HD f64 pathInSensor(Vec3 direction) const {
    return thickness / greater(std::fabs(dot(direction, normal)), 1e-3);
  }

  // The share of photons that the sensor stops.
  ISOBIT_HD f64 efficiency(Vec3 direction) const {
    return hasDepth() ? -math::expm1(-attenuation * pathInSensor(direction)) : 1;
  }

  // How far a spot lies from where its ray enters the sensor: the mean depth of the photons that are stopped.
  ISOBIT_HD Pixel parallax(Vec3 direction) const {
    if (!hasDepth()) return {0, 0};
    const f64 path = pathInSensor(direction);
    const f64 depth = 1 / attenuation - path / math::expm1(lesser(attenuation * path, 100.0));
    return {depth * dot(direction, fast) / dot(fast, fast), depth * dot(direction, slow) / dot(slow, slow)};
  }

  // False if the ray leaves away from the panel's plane.
  ISOBIT_HD bool project(Vec3 ray, Pixel& pixel) const {
    const Vec3 w = toDetector * ray;
    const Pixel shift = parallax(unit(ray));
    pixel = {w.x / w.z + shift.x, w.y / w.z + shift.y};
    return w.z > 0;
  }

  // The pixels that a spot moves for a small change of its ray.
  ISOBIT_HD Pixel shift(Vec3 ray, Vec3 change) const {
    const Vec3 w = toDetector * ray, dw = toDetector * change;
    return {(dw.x - dw.z * w.x / w.z) / w.z, (dw.y - dw.z * w.y / w.z) / w.z};
  }

  // The unit vector from the sample to where a spot's ray entered the sensor.
  ISOBIT_HD Vec3 directionTo(Pixel spot) const {
    const Pixel shift = parallax(unit(positionOf(spot)));
    return unit(positionOf({spot.x - shift.x, spot.y - shift.y}));
  }
};

// What kernels see of a detector. The reference panel travels with a launch, so that a flat detector needs no array.
struct Detector {
  Panel reference;
  Span<const Panel> others;
  i32 width, height;

  ISOBIT_HD bool isFlat() const { return others.size == 0; }

  // The reference panel's plane serves for positions outside every panel.
  ISOBIT_HD Panel panelAt(Pixel at) const {
    for (Index i = 0; i < others.size; ++i)
      if (others[i].holds(at)) return others[i];
    return reference;
  }

  // The panel that a ray meets, or else the one that it misses by least.
  ISOBIT_HD Panel panelAlong(Vec3 ray) const {
    if (isFlat()) return reference;
    Index best = -1;
    f64 least = reference.missedBy(ray);
    for (Index i = 0; i < others.size; ++i) {
      const f64 miss = others[i].missedBy(ray);
      if (miss < least) best = i, least = miss;
    }
    if (best < 0) return reference;
    return others[best];
  }

  ISOBIT_HD bool records(Vec3 ray) const {
    const Panel panel = panelAlong(ray);
    Pixel at;
    return panel.project(ray, at) && panel.holds(at);
  }
};

// Keeps a detector's further panels on the backend, for as long as kernels use them.
class HeldDetector {
 public:
  explicit HeldDetector(const calls::SweepGeometry& model) : model_(model), others_(0) {
    require(!model.panels.empty(), "the detector has no panel");
    std::vector<Panel> others;
    for (std::size_t i = 1; i < model.panels.size(); ++i) others.emplace_back(model.panels[i], model);
    if (!others.empty()) others_ = Buffer<Panel>(others);
  }

  const calls::SweepGeometry& model() const { return model_; }

  Detector view() const {
    return {Panel(model_.panels[0], model_), others_.span(), i32(model_.width), i32(model_.height)};
  }

 private:
  const calls::SweepGeometry& model_;
  Buffer<Panel> others_;
};

}  // namespace isobit::diffraction
