// Measures a source within its mask, in pixels and channels, with the errors that correlated noise gives. Float64.
// Negative values count as they are: to leave them out would widen every line.
#include "cubes/sources/windowed_centre.hpp"

namespace isobit::cubes {
namespace {

// For each pixel: the sums of v, v·z and v·z², with z from the box's first channel; the variance of the first; and the
// count of its voxels.
enum PixelSum { MAP, FIRST, SECOND, VARIANCES, CHANNELS, PIXEL_SUMS };

struct Cutout {
  const Block block;
  const Runs mask;
  const MaskNoise noise;
  // For each channel, how many times its noise enters a sum.
  const Numbers usage;
  // For each run, as the noise changes little along one. 0 where it has none of its own.
  Numbers sigmas;

  explicit Cutout(const calls::CubesMeasure& call)
      : block(boxOf(call), call.values()),
        mask(maskOf(call.mask())),
        noise(call),
        usage(toHost(call.usage(block.size.z))),
        sigmas(toHost(call.sigmas(i64(mask.size())))) {
    require(block.holds(boxOfMask(mask)), "the mask is not within the box");
    for (std::size_t n = 0; n < mask.size(); ++n)
      if (!(usage[channelOf(n)] > 0 && sigmas[n] < 1e300)) sigmas[n] = 0;
  }

  i32 channelOf(std::size_t run) const { return mask[run].z - block.origin.z; }
};

// The sums of a source's voxels over the sky and along the band, from which its spectrum and its moment maps come.
struct Projections {
  Numbers pixels, spectrum;
  std::vector<i32> voxels;
  f32 lowest = 3e38f, highest = -3e38f;
  // The mean σ of the voxels.
  f64 noise;

  explicit Projections(const Cutout& cutout) : spectrum(cutout.block.size.z), voxels(cutout.block.size.z) {
    const Block& block = cutout.block;
    const Index area = block.area();
    pixels.resize(PIXEL_SUMS * area);
    f64 weights = 0, counted = 0;
    for (std::size_t n = 0; n < cutout.mask.size(); ++n) {
      const Run& run = cutout.mask[n];
      const i32 k = cutout.channelOf(n), length = run.end - run.first;
      const Index first = block.placeOf(run.first, run.y, run.z);
      for (Index at = first; at < first + length; ++at) {
        const f64 value = block.values[at];
        f64* const own = &pixels[at - k * area];
        spectrum[k] += value;
        own[MAP * area] += value;
        own[FIRST * area] += value * k;
        own[SECOND * area] += value * k * k;
        own[VARIANCES * area] += square(cutout.sigmas[n]);
        own[CHANNELS * area] += 1;
        lowest = lesser(lowest, block.values[at]);
        highest = greater(highest, block.values[at]);
      }
      voxels[k] += length;
      if (!(cutout.sigmas[n] > 0)) continue;
      weights += length / cutout.sigmas[n];
      counted += length;
    }
    const f64 shared = sharedOver(cutout.noise.band);
    for (Index i = 0; i < area; ++i) pixels[VARIANCES * area + i] *= lesser(shared, pixels[CHANNELS * area + i]);
    noise = counted / weights;
  }
};

// visit(x, y, pixel) over a box's plane, with places in the cube.
template <class Visit>
void forEachPixel(const Box& box, Visit visit) {
  Index pixel = 0;
  for (i32 y = box.origin.y; y < box.end().y; ++y)
    for (i32 x = box.origin.x; x < box.end().x; ++x) visit(f64(x), f64(y), pixel++);
}

Vec3 centroidOf(const Box& box, const Projections& projections, f64 total) {
  Vec3 sums{};
  forEachPixel(box, [&](f64 x, f64 y, Index i) {
    const f64 value = projections.pixels[i];
    sums = sums + Vec3{value * x, value * y, value * box.origin.z + projections.pixels[FIRST * box.area() + i]};
  });
  return 1 / total * sums;
}

// The variances along x and y, and the covariance, of the part of the moment 0 map that has the source's sign.
Numbers spreadsOf(const Box& box, const Projections& projections, f64 sign) {
  f64 total = 0, x1 = 0, y1 = 0, xx = 0, yy = 0, xy = 0;
  forEachPixel({{0, 0, 0}, box.size}, [&](f64 x, f64 y, Index i) {
    const f64 value = greater(0.0, sign * projections.pixels[i]);
    total += value;
    x1 += value * x;
    y1 += value * y;
    xx += value * x * x;
    yy += value * y * y;
    xy += value * x * y;
  });
  return {(xx - x1 * x1 / total) / total, (yy - y1 * y1 / total) / total, (xy - x1 * y1 / total) / total};
}

// The sums of v·dx·dz and v·dy·dz about a place, which point along the velocity gradient.
Numbers shearOf(const Box& box, const Projections& projections, Vec3 centre) {
  Numbers shear(2);
  forEachPixel(box, [&](f64 x, f64 y, Index i) {
    const f64 moment = projections.pixels[FIRST * box.area() + i] - (centre.z - box.origin.z) * projections.pixels[i];
    shear[0] += moment * (x - centre.x);
    shear[1] += moment * (y - centre.y);
  });
  return shear;
}

// For each channel, the σ of its sum, and of its first moments about a place on the sky.
struct ChannelNoise {
  Numbers sums, alongX, alongY;

  ChannelNoise(const Cutout& cutout, Vec3 centre) : sums(cutout.block.size.z), alongX(sums), alongY(sums) {
    const Runs& mask = cutout.mask;
    cutout.noise.forEachPair(mask, [&](std::size_t i, std::size_t j, f64 correlation) {
      const f64 weight = correlation * cutout.sigmas[i] * cutout.sigmas[j];
      const f64 shared = weight * cutout.noise.sharedBy(mask[i], mask[j]);
      const i32 k = cutout.channelOf(i);
      sums[k] += shared;
      alongX[k] += weight * cutout.noise.momentOf(mask[i], mask[j], centre.x);
      alongY[k] += shared * (mask[i].y - centre.y) * (mask[j].y - centre.y);
    });
    for (Numbers* variances : {&sums, &alongX, &alongY})
      for (f64& each : *variances) each = cutout.noise.excess * std::sqrt(greater(0.0, each));
  }
};

void measureSource(const calls::CubesMeasure& call) {
  const Cutout cutout(call);
  const Block& block = cutout.block;
  const Projections projections(cutout);
  f64 total = 0;
  for (const f64 value : projections.spectrum) total += value;

  Centre centre{centroidOf(block, projections, total), {}};
  if (call.window)
    centre = WindowedCentre(block, cutout.mask, cutout.noise, cutout.usage, Vec3::at(call.window->sigmas.values))
                 .from(Vec3::at(call.window->centre.values));
  // Where noise has left the mask hardly any flux, a ratio may fall anywhere.
  const Box extent = boxOfMask(cutout.mask);
  const auto within = [&](int i) { return clamp(centre.place[i], f64(extent.origin[i]), f64(extent.end()[i] - 1)); };
  const Vec3 place{within(0), within(1), within(2)};

  const ChannelNoise channels(cutout, place);
  const auto errorOf = [&](Numbers sigmas, bool isLevered) {
    for (i32 k = 0; k < block.size.z; ++k)
      sigmas[k] *= cutout.usage[k] * (isLevered ? block.origin.z + k - place.z : 1);
    return std::sqrt(varianceOfSum(sigmas, cutout.noise.band));
  };
  const Vec3 errors = call.window ? cutout.noise.excess * projections.noise * centre.errors
                                  : 1 / std::fabs(total) *
                                        Vec3{errorOf(channels.alongX, false), errorOf(channels.alongY, false),
                                             errorOf(channels.sums, true)};

  send(call.makePixels(i64(projections.pixels.size())), projections.pixels);
  send(call.makeSpectrum(block.size.z), projections.spectrum);
  send(call.makeSpectrumErrors(block.size.z), channels.sums);
  send(call.makeVoxels(block.size.z), projections.voxels);
  call.setLowest(projections.lowest);
  call.setHighest(projections.highest);
  call.setNoise(projections.noise);
  call.setCentre({place.x, place.y, place.z});
  call.setCentreErrors({errors.x, errors.y, errors.z});
  call.setSpreads(spreadsOf(block, projections, total < 0 ? -1 : 1));
  call.setShear(shearOf(block, projections, place));
  call.setShearErrors({errorOf(channels.alongX, true), errorOf(channels.alongY, true)});
}
ISOBIT_ENGINE(measureSource);

}  // namespace
}  // namespace isobit::cubes
