// Two small stand-ins for standard templates, which together would add a third to the time that a
// short host takes to compile.
#pragma once

#include <cstddef>
#include <span>
#include <tenon/detail/handle.hpp>
#include <type_traits>
#include <utility>

namespace tenon::detail {

/// An array whose length is fixed when it is made, for passing lists to the C ABI.
template <class T>
class Array {
 public:
  explicit Array(std::size_t size = 0) : data_(size != 0 ? new T[size]() : nullptr), size_(size) {}
  /// One member for each of `range`.
  template <class Range, class Convert>
  Array(const Range& range, const Convert& convert) : Array(range.size()) {
    T* next = data_;
    for (const auto& member : range) *next++ = convert(member);
  }
  Array(Array&& other) noexcept
      : data_(std::exchange(other.data_, nullptr)), size_(std::exchange(other.size_, 0)) {}
  ~Array() { delete[] data_; }

  [[nodiscard]] T* data() const noexcept { return data_; }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  operator std::span<const T>() const noexcept { return {data_, size_}; }

 private:
  T* data_;
  std::size_t size_;
};

/// Any function of `Arguments`, or none, in the form of a C callback and its state. What
/// the function throws is dropped, as nobody is there to hear of it.
template <class... Arguments>
class Callback {
 public:
  Callback() = default;
  template <class Function>
    requires std::is_invocable_v<Function&, Arguments...>
  Callback(Function function) : state_(new Held<Function>(std::move(function))) {}
  Callback(const Callback& other) : state_(other ? other.state_->clone() : nullptr) {}
  Callback(Callback&& other) noexcept : state_(std::exchange(other.state_, nullptr)) {}
  Callback& operator=(Callback other) noexcept {
    std::swap(state_, other.state_);
    return *this;
  }
  ~Callback() { delete state_; }

  explicit operator bool() const noexcept { return state_ != nullptr; }

  /// Gives the state up, to be passed to `call` and `destroy`.
  [[nodiscard]] void* take() noexcept { return std::exchange(state_, nullptr); }
  static void call(void* state, Arguments... arguments) noexcept {
    tenon_error_free(guard([&] { static_cast<State*>(state)->call(arguments...); }));
  }
  static void destroy(void* state) noexcept { delete static_cast<State*>(state); }

 private:
  struct State {
    virtual ~State() = default;
    virtual void call(Arguments... arguments) = 0;
    [[nodiscard]] virtual State* clone() const = 0;
  };

  template <class Function>
  struct Held final : State {
    explicit Held(Function held) : function(std::move(held)) {}
    void call(Arguments... arguments) override { function(arguments...); }
    [[nodiscard]] State* clone() const override {
      if constexpr (std::is_copy_constructible_v<Function>) {
        return new Held(function);
      } else {
        throw Error(ErrorCode::invalid_argument, "the callback cannot be copied; move its options");
      }
    }

    Function function;
  };

  State* state_ = nullptr;
};

}  // namespace tenon::detail
