#include "kernels/chains/chains.hpp"
#include "kernels/indexing/indexing.hpp"
#include "kernels/language/language.hpp"
#include "kernels/simd.hpp"

namespace halfpixel::cpu {

namespace HWY_NAMESPACE {
extern const WideKernels kWideKernels;
extern const FourierKernels kFourierKernels;
extern const RecurrentKernels kRecurrentKernels;
}  // namespace HWY_NAMESPACE

namespace here = HWY_NAMESPACE;

// The build gives the table its name.
extern const Kernels HALFPIXEL_KERNELS_TABLE = {
    .lanes = here::kLanes,
    .panel_vectors = here::kPanelVectors,
    .tap_channels = here::kTapVectors * here::kLanes,
    .matrix = here::matrix,
    .depthwise = here::depthwise,
    .depthwise_pair = here::kHas32Registers ? here::depthwise_pair : nullptr,
    .winograd_forward = here::winograd_forward,
    .winograd_screen = here::winograd_screen,
    .winograd_back = here::winograd_back,
    .max_pool = here::max_pool,
    .average_pool = here::average_pool,
    .unary = here::unary,
    .rough_unary = here::rough_unary,
    .binary = here::binary,
    .copy = here::copy,
    .sum_lines = here::sum_lines,
    .pick_lines = here::pick_lines,
    .search_lines = here::search_lines,
    .softmax_lines = here::softmax_lines,
    .softmax_pairs = here::softmax_pairs,
    .normalize = here::normalize,
    .weigh_scores = here::weigh_scores,
    .attend_one_query = here::attend_one_query,
    .blend_rows = here::blend_rows,
    .resample = here::resample,
    .resample_flat = here::resample_flat,
    .transpose = here::transpose,
    .shuffle = here::shuffle,
    .chains = &here::kChainKernels,
    .fourier = &here::kFourierKernels,
    .indexing = &here::kIndexKernels,
    .language = &here::kLanguageKernels,
    .recurrent = &here::kRecurrentKernels,
    .resize = &here::kResizeKernels,
    .wide = &here::kWideKernels,
    .gemm = here::kGemmKernels,
    .bytes = here::byte_kernels,
};

}  // namespace halfpixel::cpu
