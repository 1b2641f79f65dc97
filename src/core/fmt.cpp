// fmt is compiled here, for the library and again for the command line. Its shared library would be a run-time
// dependency, whose name changes with each release of a system, and header-only use costs seconds in every file.
#include <fmt/format-inl.h>

template auto fmt::detail::thousands_sep_impl<char>(locale_ref) -> thousands_sep_result<char>;
template char fmt::detail::decimal_point_impl<char>(locale_ref);
