// fmt is compiled here, for the library and again for the command line. Its shared library would be a run-time
// dependency, whose name changes with each release of a system, and header-only use costs seconds in every file.
#include <fmt/format-inl.h>

template auto fmt::detail::thousands_sep_impl<char>(locale_ref) -> thousands_sep_result<char>;
template char fmt::detail::decimal_point_impl<char>(locale_ref);
#if FMT_VERSION / 10000 == 10
template void fmt::detail::vformat_to<char>(buffer<char>&, string_view, vformat_args<>::type, locale_ref);
#endif
