// Checks that a call fails in the right way.
#pragma once

#include <gtest/gtest.h>

#include <initializer_list>
#include <string_view>
#include <tenon/error.hpp>

namespace tenon::test {

/// Whether `body` throws an Error with this code, whose message has each of `words`.
template <class Body>
testing::AssertionResult fails(const Body& body, ErrorCode code,
                               std::initializer_list<std::string_view> words) {
  try {
    body();
  } catch (const Error& error) {
    bool matches = error.code() == code;
    for (const std::string_view word : words) {
      matches = matches && std::string_view(error.what()).find(word) != std::string_view::npos;
    }
    if (matches) return testing::AssertionSuccess();
    return testing::AssertionFailure()
           << "failed with code " << static_cast<int>(error.code()) << ": " << error.what();
  }
  return testing::AssertionFailure() << "did not fail";
}

}  // namespace tenon::test

/// EXPECT_ERROR(x + y, shape, "add", "(2, 3)")
#define EXPECT_ERROR(expression, code, ...)                                \
  EXPECT_TRUE(::tenon::test::fails([&] { static_cast<void>(expression); }, \
                                   ::tenon::ErrorCode::code, {__VA_ARGS__}))
