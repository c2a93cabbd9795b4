// The calls by which one parameter was made a view of another, as JSON.
#pragma once

#include <optional>
#include <string>

#include "core/tensor.hpp"

namespace tenon::config {
class Place;
}

namespace tenon::graph::file {

/// The calls that give the last of `results` from the input of the first, as a JSON list. Each is
/// the output of a call with one input. Nothing if one is not made by an op of Tenon's that views.
std::optional<std::string> describe_view_calls(std::span<const core::Origin* const> results);

/// Makes a list of such calls. None can copy or compute, and the result is a new handle.
Tensor make_view_calls(const config::Place& calls, const Tensor& base);

}  // namespace tenon::graph::file
