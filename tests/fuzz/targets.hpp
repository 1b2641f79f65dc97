// What the fuzzers feed, and the tests replay. Any outcome is right but a crash, a hang, an exception that escapes,
// or a message with a control code in it.
#pragma once

#include <algorithm>
#include <string_view>

#include "halfpixel/error.hpp"

namespace halfpixel::fuzz {

inline void check_message(const Error& error) {
  const auto is_control = [](unsigned char c) { return (c < ' ' && c != '\n') || c == 0x7F; };
  if (std::ranges::any_of(std::string_view(error.what()), is_control)) throw Error(error);
}

// Lowers the limits, so that no input needs much time or memory. Call it before the others.
void lower_limits();

// Loads, compiles and runs a model of any format. Its other files may follow its own, each after a line
// "--halfpixel-file NAME".
void try_model(std::string_view bytes);

// Parses a recipe, and uses it on a few small models.
void try_recipe(std::string_view bytes);

// Builds a valid graph by the choices in the bytes, and throws unless the passes and the CPU backend keep its answer.
void try_graph(std::string_view bytes);

}  // namespace halfpixel::fuzz
