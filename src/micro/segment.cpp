#include "micro/segment.hpp"

#include <algorithm>
#include <set>

namespace halfpixel::micro {
namespace {

constexpr int64_t kNever = INT64_MAX / 2;

// Computes each row as late as it can be, which keeps the rings short.
class Scheduler {
 public:
  Scheduler(const Program& program, const Lifetimes& lifetimes, Interval layers)
      : program_(program), lifetimes_(lifetimes), layers_(layers), done_(layers.size()) {}

  // The layers whose results outlive the segment advance together.
  std::vector<Turn> turns() && {
    std::vector<int64_t> ends;
    for (int64_t i = layers_.begin; i < layers_.end; ++i) {
      if (lifetimes_.last[program_.layers[i].output] >= layers_.end) ends.push_back(i);
    }
    const auto progress = [&](int64_t i) { return static_cast<double>(done(i)) / program_.layers[i].rows; };
    while (true) {
      const int64_t slowest = std::ranges::min(ends, {}, progress);
      if (done(slowest) == program_.layers[slowest].rows) break;
      advance(slowest);
    }
    // The state takes every step, and the caller is asked for every row of an input, even those that no layer reads.
    for (int64_t i = layers_.end - 1; i >= layers_.begin; --i) {
      const Layer& layer = program_.layers[i];
      while ((layer.updates_inputs || layer.fed_input) && done(i) < layer.rows) advance(i);
    }
    return std::move(turns_);
  }

 private:
  int64_t& done(int64_t layer) { return done_[layer - layers_.begin]; }

  void advance(int64_t layer) {
    for (const Input& input : program_.layers[layer].inputs) {
      if (input.buffer == kNoBuffer || lifetimes_.first[input.buffer] < layers_.begin) continue;
      const int64_t writer = lifetimes_.first[input.buffer];
      const int64_t needed = input.reads(done(layer)).end;
      while (program_.layers[writer].ready_bytes(done(writer)) < needed) advance(writer);
    }
    turns_.push_back({layer, done(layer)++});
  }

  const Program& program_;
  const Lifetimes& lifetimes_;
  Interval layers_;
  std::vector<int64_t> done_;
  std::vector<Turn> turns_;
};

// Goes through the turns backwards, knowing for each buffer the lowest byte that a later turn reads.
void measure(const Program& program, Segment& segment, std::map<BufferId, int64_t>& lowest_needed) {
  for (auto turn = segment.turns.rbegin(); turn != segment.turns.rend(); ++turn) {
    const Layer& layer = program.layers[turn->layer];
    const Interval written = layer.written(turn->row);
    const auto result = std::ranges::find(segment.results, layer.output, &Segment::Result::buffer);
    if (result == segment.results.end()) {
      int64_t& rows = segment.rings[layer.output].rows;
      rows = std::max({rows, int64_t{1}, turn->row + 1 - lowest_needed[layer.output] / layer.row_bytes});
    } else {
      for (auto& [spent, lead] : result->leads) lead = std::max(lead, written.end - lowest_needed[spent]);
    }
    for (const Input& input : layer.inputs) {
      const auto lowest = lowest_needed.find(input.buffer);
      const Interval read = input.reads(turn->row);
      if (lowest == lowest_needed.end() || read.size() <= 0) continue;
      lowest->second = std::min(lowest->second, read.begin);
      if (result == segment.results.end() || !result->leads.contains(input.buffer)) continue;
      int64_t& lead = result->leads[input.buffer];
      lead = std::max(lead, (input.may_be_overwritten ? written.begin : written.end) - read.begin);
    }
  }
}

void lay_out_workspace(const Program& program, const Lifetimes& lifetimes, Segment& segment) {
  std::set<BufferId> whole;  // Read in other rows than they are written in.
  for (int64_t i = segment.layers.begin; i < segment.layers.end; ++i) {
    segment.workspace_bytes = std::max(segment.workspace_bytes, program.layers[i].scratch_bytes);
    for (const Input& input : program.layers[i].inputs) {
      if (segment.rings.contains(input.buffer) &&
          input.row_bytes != program.layers[lifetimes.first[input.buffer]].row_bytes) {
        whole.insert(input.buffer);
      }
    }
  }
  for (auto& [buffer, ring] : segment.rings) {
    const Layer& writer = program.layers[lifetimes.first[buffer]];
    if (whole.contains(buffer) || writer.is_cumulative) ring.rows = 0;
    ring.offset = segment.workspace_bytes;
    segment.workspace_bytes +=
        round_up(ring.rows == 0 ? writer.output_bytes() : ring.rows * writer.row_bytes, kWordBytes);
  }
}

// Gives each result a spent input of its own to cover, and returns the bytes that the results add to the inputs.
int64_t cover_inputs(const Program& program, Segment& segment) {
  std::set<BufferId> covered;
  int64_t total = 0;
  for (Segment::Result& result : segment.results) {
    const int64_t bytes = program.buffer_bytes[result.buffer];
    int64_t added = bytes;
    for (auto& [spent, lead] : result.leads) {
      lead = round_up(lead, kWordBytes);
      const int64_t overhang = std::max(lead, bytes - program.buffer_bytes[spent]);
      if (overhang >= added || covered.contains(spent)) continue;
      added = overhang;
      result.covers = spent;
    }
    covered.insert(result.covers);
    total += added;
  }
  return total;
}

}  // namespace

Lifetimes::Lifetimes(const Program& program)
    : first(program.buffer_bytes.size(), -1), last(program.buffer_bytes.size(), 0) {
  for (int64_t i = 0; i < std::ssize(program.layers); ++i) {
    first[program.layers[i].output] = i;
    // A result that nothing reads is still left behind.
    last[program.layers[i].output] = i + 1;
    for (const Input& input : program.layers[i].inputs) {
      if (input.buffer != kNoBuffer) last[input.buffer] = i;
    }
  }
  for (const BufferId buffer : program.outputs) last[buffer] = std::ssize(program.layers);
}

Segment make_segment(const Program& program, const Lifetimes& lifetimes, Interval layers) {
  Segment segment;
  segment.layers = layers;
  segment.turns = Scheduler(program, lifetimes, layers).turns();
  std::map<BufferId, int64_t> leads;
  std::map<BufferId, int64_t> lowest_needed;
  for (BufferId buffer = 0; buffer < std::ssize(program.buffer_bytes); ++buffer) {
    if (lifetimes.first[buffer] >= layers.begin || lifetimes.last[buffer] < layers.begin) continue;
    segment.held.push_back(buffer);
    segment.peak_bytes += program.buffer_bytes[buffer];
    if (lifetimes.last[buffer] >= layers.end) continue;
    leads[buffer] = 0;
    lowest_needed[buffer] = kNever;
  }
  for (int64_t i = layers.begin; i < layers.end; ++i) {
    const BufferId buffer = program.layers[i].output;
    if (lifetimes.last[buffer] >= layers.end) {
      segment.results.push_back({buffer, leads});
    } else {
      segment.rings[buffer] = {};
      lowest_needed[buffer] = kNever;
    }
  }
  measure(program, segment, lowest_needed);
  lay_out_workspace(program, lifetimes, segment);
  segment.peak_bytes += segment.workspace_bytes + cover_inputs(program, segment);
  if (layers.size() == 1) segment.turns = {};
  return segment;
}

}  // namespace halfpixel::micro
