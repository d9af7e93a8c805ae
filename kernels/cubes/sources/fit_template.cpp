// Finds the template that best matches a source, by turns on the sky and along the band.
#include <map>

#include "cubes/sources/templates.hpp"

namespace isobit::cubes {
namespace {

// A rotating disc has at least this share of its horns' brightness between them. With less, they are two lines.
constexpr f64 LEAST_MIDDLE = 0.08;
// Rotation is looked for in lines of at least so many channels.
constexpr f64 ROTATING_FROM = 7;
// The ends of a line are at most so many of the spot's σ off its centre.
constexpr f64 MOST_SHEAR = 2.5;
// The zones of a shear belong to its line, whose width may therefore change by less than this factor.
constexpr f64 MOST_SHEARED_CHANGE = 1.6;
// A line of this many times the best still one's width may be the disc of which that is a horn.
constexpr f64 WIDER_THAN_HORN = 1.8;
// The search starts from spots of 0.3, 1.1 and 2.1 beams.
constexpr i32 STARTING_SPOTS[] = {0, 3, 5}, BEAM_SPOT = 3;
// A source as small as the beam keeps 87% of its S/N when smoothed by one. With under this share it is a spike.
constexpr f64 SPIKE_SHARE = 0.45;
// Absorption within emission keeps as little. But from this S/N its shape shows: under wider spots a spike's mean
// falls nearly three times as much at first as later, and a beam's half as much, whatever surrounds them.
constexpr f64 SHAPED_FROM_SNR = 10;

// Rotation cannot add this much to a merit, so a disc that is further behind the best template is not tried.
f64 mostGainOver(f64 merit) { return 8 + 0.5 * merit; }

using Spectrum = std::vector<f32>;

// The channel where a profile matches a spectrum best, of those where it covers `start`, and its value there.
std::pair<i32, f32> bestCentre(const Spectrum& spectrum, const Profile& profile, i32 start) {
  const i32 length = i32(spectrum.size()), step = i32(std::ceil(profile.channels / 16));
  const i32 reach = step * i32((profile.channels / 2 + 3) / step);
  std::pair<i32, f32> best{start, -3e38f};
  for (i32 z = start - reach; z <= start + reach && z < length; z += step) {
    if (z < 0) continue;
    const f32 value = profile.line.over(spectrum.data(), length, z);
    if (value > best.second) best = {z, value};
  }
  return best;
}

bool isHollow(const Spectrum& spectrum, i32 centre, const Profile& profile) {
  if (profile.isGaussian) return false;
  const auto meanOf = [&](f64 from, f64 to) {
    const i32 first = greater(0, floorToInt(centre + from * profile.channels + 0.5));
    const i32 end = lesser(i32(spectrum.size()), floorToInt(centre + to * profile.channels + 0.5) + 1);
    f64 total = 0;
    for (i32 k = first; k < end; ++k) total += spectrum[k];
    return end > first ? total / (end - first) : 0;
  };
  return meanOf(-0.2, 0.2) < LEAST_MIDDLE * (meanOf(-0.5, -0.25) + meanOf(0.25, 0.5)) / 2;
}

void keepBetter(Template& best, const Template& other) {
  if (other.merit > best.merit) best = other;
}

// For a source of a sign at a voxel of a block of standardised values. Places count from the block's first voxel.
class TemplateFit {
 public:
  TemplateFit(const TemplateFamily& family, const Block& block, f32 sign, Triple start)
      : family_(family), block_(block), sign_(sign), start_{2 * start.x, 2 * start.y}, startChannel_(start.z) {}

  Template best() {
    std::vector<Template> tried;
    for (const i32 spot : STARTING_SPOTS) {
      if (spot >= i32(family_.spots.size())) continue;
      const Template track{{start_, {}, spot}};
      const Spectrum spectrum = spectrumAlong(track);
      for (i32 profile = 0; profile < i32(family_.profiles.size()); ++profile)
        tried.push_back(atBestChannel(track, spectrum, profile));
    }
    Template first = tried[0];
    for (const Template& each : tried) keepBetter(first, each);
    const Template still = refined(first);
    // The best still template of a rotating disc may be on one of its horns, so the best wide one is tried as well.
    const Template* wide = nullptr;
    for (const Template& each : tried)
      if (each.spot > 0 && widthOf(each) > WIDER_THAN_HORN * widthOf(still) && (!wide || each.merit > wide->merit))
        wide = &each;
    Template best = still;
    for (const Template* each : {&still, wide})
      if (each && widthOf(*each) >= ROTATING_FROM && still.merit - each->merit < mostGainOver(each->merit))
        keepBetter(best, refined(sheared(*each)));
    return best;
  }

  bool isSpike(const Template& found) {
    if (found.spot != 0 || found.isSheared()) return false;
    const Template halfBeam = withLineOf(found, {found.place, {}, 1}),
                   beam = withLineOf(found, {found.place, {}, BEAM_SPOT});
    const auto meanOf = [](const Template& each) { return each.snr * each.sigma; };
    const bool fallsLikeBeam = meanOf(found) - meanOf(halfBeam) < meanOf(halfBeam) - meanOf(beam);
    return beam.snr < SPIKE_SHARE * found.snr && !(found.snr > SHAPED_FROM_SNR && fallsLikeBeam);
  }

 private:
  f64 widthOf(const Template& each) const { return family_.profiles[each.profile].channels; }

  Template templateOf(const Track& track, i32 z, i32 profile, f64 value) const {
    const Spot& spot = family_.spots[track.spot];
    const Profile& shape = family_.profiles[profile];
    const f64 sigma = family_.unitOf(track.spot, profile) * spot.lines[track.place.x & 1].sigma *
                      spot.lines[track.place.y & 1].sigma * shape.line.sigma;
    const f64 snr = value / sigma;
    return {track, z, profile, sigma, snr, snr * std::fabs(snr) + spot.bonus + shape.bonus - shearPenalty(track, spot)};
  }

  // The weighted mean of a plane under a track's spot, where that is in a zone.
  f32 meanUnder(const f32* plane, const Track& track, int zone) const {
    const Halves place = track.place + track.shear.times(ZONE_SHIFTS[zone]);
    const Line &across = family_.spots[track.spot].lines[place.x & 1],
               &down = family_.spots[track.spot].lines[place.y & 1];
    const i32 top = (place.y >> 1) + down.start, width = block_.size.x;
    f32 mean = 0;
    for (i32 j = greater(0, -top); j < lesser(down.count, block_.size.y - top); ++j)
      mean += down.weights[j] * across.over(plane + Index(top + j) * width, width, place.x >> 1);
    return mean;
  }

  // Each channel from where the template's shear has the source there, with its line upwards.
  Spectrum spectrumAlong(const Template& along) const {
    Spectrum spectrum(block_.size.z);
    for (i32 k = 0; k < block_.size.z; ++k)
      spectrum[k] = sign_ * meanUnder(&block_.values[k * block_.area()], along,
                                      zoneOf(family_.profiles[along.profile], k - along.z));
    return spectrum;
  }

  Template atBestChannel(const Track& track, const Spectrum& spectrum, i32 profile) const {
    const auto [centre, value] = bestCentre(spectrum, family_.profiles[profile], startChannel_);
    return templateOf(track, centre, profile, isHollow(spectrum, centre, family_.profiles[profile]) ? 0 : value);
  }

  // For each zone of a line, the sum of its channels under the profile. The search comes back to the same line often.
  const std::vector<f32>& zoneMaps(const Template& line) {
    std::vector<f32>& maps = zoneMaps_[{line.z, line.profile}];
    if (!maps.empty()) return maps;
    const Index area = block_.area();
    maps.resize(ZONES * area);
    const Profile& profile = family_.profiles[line.profile];
    const i32 front = line.z + profile.line.start;
    for (i32 k = greater(0, -front); k < lesser(profile.line.count, block_.size.z - front); ++k) {
      f32* __restrict const map = &maps[zoneOf(profile, profile.line.start + k) * area];
      const f32* __restrict const plane = &block_.values[(front + k) * area];
      const f32 weight = sign_ * profile.line.weights[k];
      for (Index i = 0; i < area; ++i) map[i] += weight * plane[i];
    }
    return maps;
  }

  Template withLineOf(const Template& line, const Track& track) {
    const std::vector<f32>& maps = zoneMaps(line);
    f64 value = 0;
    for (int zone = 0; zone < ZONES; ++zone) value += meanUnder(&maps[zone * block_.area()], track, zone);
    return templateOf(track, line.z, line.profile, value);
  }

  // The best of eight directions of rotation. What rotation spreads over the sky, each channel need not have.
  Template sheared(const Template& from) {
    constexpr f64 DIRECTIONS[][2] = {{1, 0},  {0.7, 0.7},   {0, 1},  {-0.7, 0.7},
                                     {-1, 0}, {-0.7, -0.7}, {0, -1}, {0.7, -0.7}};
    const f64 length = 2 * family_.spots[from.spot].spread;
    // The start may be at one end of the line, and so off its centre.
    const f64 share = clamp(2 * (startChannel_ - from.z) / widthOf(from), -1.0, 1.0);
    Template best = from;
    best.merit = -math::detail::infinity();
    for (const auto& [dx, dy] : DIRECTIONS) {
      const Halves shear{floorToInt(dx * length + 0.5), floorToInt(dy * length + 0.5)};
      for (const Halves place : {from.place, start_ - shear.times(share)})
        keepBetter(best, withLineOf(from, {place, shear, greater(1, from.spot - 1)}));
    }
    return best;
  }

  // Whether a track is near enough to the start that the source is still the same.
  bool isNear(const Track& track) const {
    if (track.spot < 0 || track.spot >= i32(family_.spots.size())) return false;
    const f64 spread = family_.spots[track.spot].spread, shear = track.shear.squaredLength();
    return (track.place - start_).squaredLength() <= square(2 * spread + 1) + shear &&
           shear <= square(MOST_SHEAR * spread);
  }

  // Climbs in place, size and shear.
  Template climbed(Template best) {
    for (;;) {
      const Template from = best;
      const auto tryMove = [&](Halves place, Halves shear, i32 spot) {
        const Track track{from.place + place, from.shear + shear, from.spot + spot};
        if (isNear(track)) keepBetter(best, withLineOf(from, track));
      };
      tryMove({}, {}, -1);
      tryMove({}, {}, 1);
      const i32 step = greater(1, floorToInt(family_.spots[from.spot].spread / 2 + 0.5));
      for (const i32 by : {-step, step}) {
        tryMove({by, 0}, {}, 0);
        tryMove({0, by}, {}, 0);
        if (!from.isSheared()) continue;
        tryMove({}, {2 * by, 0}, 0);
        tryMove({}, {0, 2 * by}, 0);
      }
      if (!(best.merit > from.merit)) return best;
    }
  }

  Template refined(Template best) {
    for (int round = 0; round < 2; ++round) {
      const Template moved = climbed(best);
      if (round > 0 && !(moved.merit > best.merit)) break;
      const Spectrum spectrum = spectrumAlong(moved);
      Template line = atBestChannel(moved, spectrum, moved.profile);
      for (i32 profile = 0; profile < i32(family_.profiles.size()); ++profile) {
        const f64 change = family_.profiles[profile].channels / widthOf(moved);
        if (!moved.isSheared() || greater(change, 1 / change) < MOST_SHEARED_CHANGE)
          keepBetter(line, atBestChannel(moved, spectrum, profile));
      }
      best = moved;
      keepBetter(best, line.isSheared() ? withLineOf(line, line) : line);
    }
    return best;
  }

  const TemplateFamily& family_;
  const Block& block_;
  const f32 sign_;
  const Halves start_;
  const i32 startChannel_;
  std::map<std::pair<i32, i32>, std::vector<f32>> zoneMaps_;
};

void fitTemplate(const calls::CubesFitTemplate& call) {
  const TemplateFamily family(call);
  Block block(boxOf(call), call.signal());
  const Triple start = tripleOf(call.place), origin = block.origin;
  require(block.holds({start, {1, 1, 1}}), "the place is not within the box");
  forEachStretch(spanOf(runsOf(call.hidden())), {}, block,
                 [&](Index first, Index end) { std::fill(block.values.data() + first, block.values.data() + end, 0); });
  TemplateFit fit(family, block, f32(call.sign), start - origin);
  const Template best = fit.best();
  call.setCentre({origin.x + best.place.x / 2.0, origin.y + best.place.y / 2.0, f64(origin.z + best.z)});
  call.setShear({best.shear.x / 2.0, best.shear.y / 2.0});
  call.setSpot(best.spot);
  call.setProfile(best.profile);
  call.setSigma(best.sigma);
  call.setSnr(call.refusesSpikes && fit.isSpike(best) ? 0 : best.snr);
  call.setBonus(best.merit - best.snr * std::fabs(best.snr));
}
ISOBIT_ENGINE(fitTemplate);

}  // namespace
}  // namespace isobit::cubes
