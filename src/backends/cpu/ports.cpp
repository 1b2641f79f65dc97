// The half of Lowering that gives steps their ports. It makes a value's memory in the form that each reader asks for:
// float32 or float16, signed or unsigned bytes, strided or dense.
#include <algorithm>
#include <utility>

#include "backends/cpu/lowering.hpp"
#include "backends/cpu/steps/steps.hpp"

namespace halfpixel::cpu {
namespace {

// A slice with fewer channels is copied rather than read in place, so that later steps can treat it as one flat run.
constexpr int64_t kMinChannelsInPlace = 8;

FloatFormat format_in(const Port& port) { return port.is_half ? FloatFormat::half() : FloatFormat(); }

}  // namespace

Port Lowering::add_buffer(const TensorType& type, Buffer::Home home, FloatFormat format) {
  Extents extents = extents_of(type.shape);
  extents.channels = format.cells(extents.channels);
  program_.buffers.push_back({.home = home,
                              .element_bytes = static_cast<int64_t>(size_of(type.dtype)),
                              .rows = extents.rows,
                              .width = extents.width,
                              .channels = extents.channels,
                              .is_dense = home != Buffer::Home::kArena || type.dtype != DType::kFloat32});
  return {.buffer = static_cast<int32_t>(program_.buffers.size() - 1),
          .channels = extents.channels,
          .width = extents.width,
          .is_half = format.is_half()};
}

void Lowering::bind(ValueId id, const Port& port) {
  Place& place = places_[id];
  (port.is_half ? place.half_port : port.is_unsigned ? place.unsigned_port : place.port) = port;
}

FloatFormat Lowering::format_for(const Node& node) const {
  return shared_.in_halves[index_of(node)] ? FloatFormat::half() : FloatFormat();
}

FloatFormat Lowering::format_of(ValueId id) const {
  return graph.producer(id) != nullptr ? format_for(*graph.producer(id)) : FloatFormat();
}

Port Lowering::use(Port port, Access access) {
  Buffer& buffer = program_.buffers[port.buffer];
  buffer.is_dense |= !access.is_strided;
  buffer.is_over_read |= !access.is_exact;
  return port;
}

Port Lowering::temporary(const TensorType& type, Access access, FloatFormat format) {
  return use(add_buffer(type, Buffer::Home::kArena, format), {access.is_strided, true});
}

Port Lowering::write(ValueId id, Access access, FloatFormat format) {
  const Port port = temporary(graph.type(id), access, format);
  bind(id, port);
  return port;
}

bool Lowering::is_whole(const Port& port) const {
  return port.channels == (port.stride != 0 ? port.stride : program_.buffers[port.buffer].channels);
}

// A port that is not whole can change only its width.
Port Lowering::reshaped(Port port, const Shape& shape) {
  const Extents extents = extents_of(shape);
  const int64_t channels = format_in(port).cells(extents.channels);
  if (channels != port.channels) use(port, kDenseExact);
  return port.as_rows(extents.width, channels);
}

Port Lowering::locate(ValueId id) {
  catch_up(id);
  if (places_[id].port) return *places_[id].port;
  if (places_[id].unsigned_port) {
    bind(id, flipped(id, *places_[id].unsigned_port));
  } else if (graph.constant(id) != nullptr) {
    bind(id, add_constant(id, {}));
  } else {
    // A map's sources may be float32, which a copy in float16 has rounded.
    bind(id, places_[id].map ? materialize(id, {}) : converted(id, *places_[id].half_port));
  }
  return *places_[id].port;
}

Port Lowering::locate_half(ValueId id) {
  constexpr size_t kMostConvertedEarly = 1 << 16;
  catch_up(id);
  const Place& place = places_[id];
  if (place.half_port) return *place.half_port;
  const Tensor* constant = graph.constant(id);
  const int64_t channels = extents_of(graph.shape(id)).channels;
  // A reshape is free only between pixels that have no padding.
  const auto can_map = [&](int64_t size) {
    return size == channels || (size % kHalfLanes == 0 && channels % kHalfLanes == 0);
  };
  if (constant != nullptr && constant->size() <= kMostConvertedEarly && fits_in_half(constant->values<float>())) {
    bind(id, add_constant(id, FloatFormat::half()));
  } else if (place.map && !place.port && can_map(place.map->size())) {
    bind(id, materialize(id, FloatFormat::half()));
  } else {
    bind(id, converted(id, locate(id)));
  }
  return *places_[id].half_port;
}

Port Lowering::add_constant(ValueId id, FloatFormat format) {
  const Port port = add_buffer(graph.type(id), Buffer::Home::kConstant, format);
  program_.buffers.back().constant = format.convert(*graph.constant(id));
  std::as_const(program_.buffers.back().constant).data();  // Loads it now if it is deferred, rather than in a run.
  return port;
}

Port Lowering::materialize(ValueId id, FloatFormat format) {
  const ChannelMap& map = *places_[id].map;
  const Shape& shape = graph.shape(id);
  const bool keeps_pixels = extents_of(shape).channels == map.size();
  if (map.leading_run() == map.size()) {
    const auto [source, first] = map.channels[0];
    Port port = format.is_half() ? locate_half(source) : locate(source);
    const bool is_all = extents_of(graph.shape(source)).channels == map.size();
    if (is_all && (keeps_pixels || is_whole(port))) return reshaped(port, shape);
    if (keeps_pixels && map.size() >= kMinChannelsInPlace && format.can_start_at(first)) {
      port.first_channel += format.cells(first);
      port.channels = format.cells(map.size());
      return reshaped(port, shape);
    }
  }
  const Port copy =
      temporary({DType::kFloat32, keeps_pixels ? shape : Shape{map.pixels, map.size()}}, kStrided, format);
  emit(make_shuffle(*this, map, copy, format), *graph.producer(id), "shuffle");
  return reshaped(copy, shape);
}

void Lowering::emit_conversion(std::unique_ptr<Step> step, ValueId id) {
  step->profile = {{}, "Copy", "copy", graph.shape(id)};
  if (const Node* producer = graph.producer(id)) step->profile.name = (*shared_.names)[index_of(*producer)].node;
  step->keeps_subnormals = true;
  program_.steps.push_back(std::move(step));
}

Port Lowering::copied(ValueId id, const Port& from, Buffer::Home home) {
  const FloatFormat format = format_in(from);
  const Port to = add_buffer(graph.type(id), home, format);
  emit_conversion(make_copy(from, to, {graph.dtype(id), format.cells(graph.shape(id))}), id);
  return to;
}

Port Lowering::converted(ValueId id, const Port& from) {
  const Port to = add_buffer(graph.type(id), Buffer::Home::kArena, from.is_half ? FloatFormat() : FloatFormat::half());
  emit_conversion(make_conversion(machine, from, to, graph.shape(id)), id);
  program_.steps.back()->profile.kernel = to.is_half ? "to float16" : "to float32";
  return to;
}

Port Lowering::flipped(ValueId id, const Port& from) {
  Port to = add_buffer(graph.type(id), Buffer::Home::kArena);
  to.is_unsigned = !from.is_unsigned;
  emit_conversion(make_sign_flip(bytes, from, to, graph.shape(id)), id);
  return to;
}

Port Lowering::read_unsigned(ValueId id, Access access) {
  if (graph.dtype(id) != DType::kInt8) return read(id, access);
  if (!places_[id].unsigned_port) bind(id, flipped(id, locate(id)));
  return use(*places_[id].unsigned_port, access);
}

Port Lowering::write_unsigned(ValueId id) {
  Port port = temporary(graph.type(id), kDense);
  port.is_unsigned = graph.dtype(id) == DType::kInt8;
  bind(id, port);
  return port;
}

Port Lowering::read(ValueId id, Access access, FloatFormat format) {
  Port port = format.is_half() ? locate_half(id) : locate(id);
  const bool would_overrun = !access.is_exact && program_.buffers[port.buffer].home == Buffer::Home::kInput;
  if (would_overrun || (!access.is_strided && !is_whole(port))) bind(id, port = copied(id, port, Buffer::Home::kArena));
  return use(port, access);
}

bool Lowering::is_callers_whole(ValueId id) {
  if (places_[id].half_port || format_of(id).is_half()) return false;
  const Port port = locate(id);
  return program_.buffers[port.buffer].home == Buffer::Home::kInput && is_whole(port);
}

Port Lowering::read_without_zeros(ValueId id, FloatFormat format) {
  const std::optional<ChannelMap>& map = places_[id].map;
  const Extents extents = extents_of(graph.shape(id));
  const int64_t run = map && !places_[id].is_in_memory() && map->size() == extents.channels ? map->leading_run() : 0;
  const auto is_zero = [](const ChannelSource& source) { return source.value == kAbsent; };
  const bool is_whole_cells =
      run > 0 && run % format.channels_in_cell() == 0 && format.can_start_at(map->channels[0].channel);
  if (!is_whole_cells || !std::all_of(map->channels.begin() + run, map->channels.end(), is_zero))
    return read(id, kStrided, format);
  Port port = read(map->channels[0].value, kStrided, format);
  port.first_channel += format.cells(map->channels[0].channel);
  port.channels = run / format.channels_in_cell();
  port.width = extents.width;
  return port;
}

}  // namespace halfpixel::cpu
