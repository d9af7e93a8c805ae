// The tables of a BinnedModel, made on the host from a request's lists, which are checked on the way.
#pragma once
#include <vector>

#include "calls/fitting.hpp"
#include "core/device.hpp"
#include "fitting/binned_model.hpp"

namespace isobit::fitting {

class BinnedLayout {
 public:
  explicit BinnedLayout(const calls::BinnedModel& call) {
    model.nominal = call.nominal();
    model.coefficients = call.coefficients();
    model.sigma = call.sigma();
    model.tau = call.tau(model.sigma.size);
    require(model.nominal.size <= MOST_ELEMENTS && model.coefficients.size <= MOST_ELEMENTS &&
                model.sigma.size <= MOST_ELEMENTS / 16,
            "the model is too large");
    readChannels(toHost(call.channels()));
    readModifiers(toHost(call.modifiers()));
    sortParameters(toHost(model.sigma), toHost(model.tau));
    model.samples = kept(samples_);
    model.modifiers = kept(modifiers_);
  }

  BinnedModel model;

 private:
  // Places in any table stay within an i32.
  static constexpr i64 MOST_ELEMENTS = 1 << 27;

  template <class T>
  Span<const T> kept(const std::vector<T>& table) {
    buffers_.emplace_back(i64(table.size() * sizeof(T)));
    u8* const bytes = buffers_.back().span().data;
    if (!table.empty()) device::upload(bytes, table.data(), table.size() * sizeof(T));
    return {reinterpret_cast<const T*>(bytes), Index(table.size())};
  }

  Lists keptLists(const std::vector<std::vector<i32>>& lists) {
    std::vector<i32> starts{0}, items;
    for (const std::vector<i32>& list : lists) {
      items.insert(items.end(), list.begin(), list.end());
      starts.push_back(i32(items.size()));
    }
    return {kept(starts), kept(items)};
  }

  // Each channel is its numbers of bins and of samples.
  void readChannels(const std::vector<i32>& channels) {
    std::vector<Range> samplesOfBin;
    std::vector<i32> sampleOfQuad;
    require(channels.size() % 2 == 0, "a channel is two numbers");
    for (std::size_t c = 0; c < channels.size(); c += 2) {
      const i32 bins = channels[c], count = channels[c + 1], first = i32(samples_.size());
      require(bins > 0 && bins <= model.nominal.size && count > 0, "a channel needs bins and samples");
      require(i64(sampleOfQuad.size()) * QUAD + i64(paddedToQuads(bins)) * count <= model.nominal.size,
              "the samples have more cells than there are");
      for (i32 s = first; s < first + count; ++s) {
        samples_.push_back({i32(samplesOfBin.size()), bins, i32(sampleOfQuad.size()) * QUAD, 0, 0, 0, 0});
        sampleOfQuad.insert(sampleOfQuad.end(), paddedToQuads(bins) / QUAD, s);
      }
      samplesOfBin.insert(samplesOfBin.end(), bins, Range{first, first + count});
    }
    model.samplesOfBin = kept(samplesOfBin);
    model.sampleOfQuad = kept(sampleOfQuad);
  }

  // Each modifier is its sample, kind and parameter, in the order of the first two.
  void readModifiers(const std::vector<i32>& list) {
    std::size_t at = 0;
    i64 coefficients = 0;
    for (i32 s = 0; s < i32(samples_.size()); ++s) {
      Sample& sample = samples_[s];
      i32 starts[BIN_FACTORS + 1];
      for (i32 kind = FACTOR; kind <= BIN_FACTORS; ++kind) {
        starts[kind] = i32(modifiers_.size());
        for (; at + 3 <= list.size() && list[at] == s && list[at + 1] == kind; at += 3) {
          const i32 parameter = list[at + 2];
          require(parameter >= 0 && parameter <= model.parameters() - (kind == BIN_FACTORS ? sample.bins : 1),
                  "a modifier has no such parameter");
          modifiers_.push_back({s, kind, parameter, i32(coefficients)});
          if (kind == NORMSYS) coefficients += NORMSYS_COEFFICIENTS;
          if (kind == HISTOSYS) coefficients += 2 * paddedToQuads(sample.bins);
          require(coefficients <= model.coefficients.size, "the modifiers have too few coefficients");
        }
      }
      sample.firstScale = starts[FACTOR];
      sample.firstShape = starts[HISTOSYS];
      sample.firstBinFactors = starts[BIN_FACTORS];
      sample.end = i32(modifiers_.size());
    }
    require(at == list.size(), "the modifiers are out of order");
  }

  void sortParameters(const std::vector<f64>& sigma, const std::vector<f64>& tau) {
    constexpr i32 UNSEEN = -2, SHARED = -1;
    std::vector<std::vector<i32>> uses(sigma.size()), locals(model.bins());
    std::vector<i32> binOf(sigma.size(), UNSEEN), shared;
    for (i32 m = 0; m < i32(modifiers_.size()); ++m) {
      const Modifier& modifier = modifiers_[m];
      const Sample& sample = samples_[modifier.sample];
      const bool isForEachBin = modifier.kind == BIN_FACTORS;
      for (i32 i = 0; i < (isForEachBin ? sample.bins : 1); ++i) {
        const i32 p = modifier.parameter + i, bin = sample.firstBin + i;
        uses[p].push_back(m);
        binOf[p] = isForEachBin && (binOf[p] == UNSEEN || binOf[p] == bin) ? bin : SHARED;
      }
    }
    for (i32 p = 0; p < model.parameters(); ++p) {
      if (binOf[p] == UNSEEN || !(sigma[p] > 0 || tau[p] > 0)) binOf[p] = SHARED;
      (binOf[p] == SHARED ? shared : locals[binOf[p]]).push_back(p);
    }
    const i64 width = paddedToQuads(i32(shared.size()));
    require(width * greater<i64>(width, model.bins()) <= MOST_ELEMENTS, "the model is too large");
    model.modifiersOfParameter = keptLists(uses);
    model.localsOfBin = keptLists(locals);
    model.binOfLocal = kept(binOf);
    model.shared = kept(shared);
  }

  std::vector<Sample> samples_;
  std::vector<Modifier> modifiers_;
  std::vector<Buffer<u8>> buffers_;
};

}  // namespace isobit::fitting
