#pragma once

#include <vector>

#include "graph/lineage.hpp"
#include "halfpixel/session.hpp"
#include "offload/accelerator.hpp"
#include "offload/offload.hpp"

namespace halfpixel {

// Opens the backends that the options list. One that cannot run here declines every node, with a warning; if none can
// run, this throws Error. To compile, every one must be able to.
// `lineage` is that of the model, whose nodes the options may name.
BackendList open_backends(const SessionOptions& options, const std::shared_ptr<const Lineage>& lineage = nullptr,
                          Purpose purpose = Purpose::kRun);

// The same list, which ends in cpu, with that one held to exact precision.
BackendList with_exact_host(BackendList list);

// The shapes of any stage but the first depend on the data. A device would compile it anew for each photo, so it goes
// to the host, if one is listed.
BackendList for_stage(BackendList list, size_t stage);
inline constexpr const char* kShapesDependOnData = "its shapes depend on the data";

}  // namespace halfpixel
