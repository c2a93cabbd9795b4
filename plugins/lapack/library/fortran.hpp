// The Fortran interface of BLAS and LAPACK, so that the plugin builds without their headers.
#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <string>
#include <tenon/traits.hpp>
#include <type_traits>
#include <utility>

#include "support/library.hpp"

namespace tenon::lapack {

/// Fortran's INTEGER.
using Int = std::int32_t;

template <class T>
struct PartOf {
  using Type = T;
};
template <class T>
struct PartOf<std::complex<T>> {
  using Type = T;
};

/// As the SDK's, but also for types that are no dtype.
template <class T>
using real_of = typename PartOf<T>::Type;

template <class T>
inline constexpr bool is_complex = !std::is_same_v<T, real_of<T>>;

/// Whether the library may read past an array of this dtype. The complex gemv of OpenBLAS 0.3.21
/// reads one step beyond its vector, which for a row of a matrix is a whole column further.
constexpr bool is_overread(DType dtype) { return dtypes::complex.contains(dtype); }

[[noreturn]] inline void fail_for_argument(const std::string& subroutine, Int position) {
  throw Error(ErrorCode::linalg, "LAPACK's " + subroutine + " refused its argument " +
                                     std::to_string(position) +
                                     "; is the library mixed with one that takes 64-bit integers?");
}

/// A subroutine, called with values where Fortran wants their addresses. If its last argument is
/// INFO, as for most of LAPACK's, that is its Result, which is never negative.
template <class Result, class... Parameters>
class Subroutine {
 public:
  Subroutine(const support::Library& library, const std::string& name)
      : address_(library.find<void()>((name + "_").c_str())), name_(name) {}

  Result operator()(Parameters... arguments) const {
    constexpr std::make_index_sequence<(std::size_t{std::is_same_v<Parameters, char>} + ...)>
        letters;
    if constexpr (std::is_void_v<Result>) {
      call(letters, by_address(arguments)...);
    } else {
      Int info = 0;
      call(letters, by_address(arguments)..., &info);
      if (info < 0) fail_for_argument(name_, -info);
      return info;
    }
  }

 private:
  template <class T>
  static auto* by_address(T& argument) {
    if constexpr (std::is_pointer_v<T>) {
      return argument;
    } else {
      return &argument;
    }
  }

  /// The length of each CHARACTER argument follows all the others.
  template <std::size_t... letter, class... Addresses>
  void call(std::index_sequence<letter...> /*letters*/, Addresses... addresses) const {
    using Function = void(Addresses..., decltype(letter)...);
    reinterpret_cast<Function*>(address_)(addresses..., ((0 * letter) + 1)...);
  }

  void (*address_)();
  std::string name_;
};

/// The subroutines for one type of element. Those for real types go by their complex names.
template <class T>
struct Routines {
  using Real = real_of<T>;
  template <class... Parameters>
  using Blas = Subroutine<void, Parameters...>;
  template <class... Parameters>
  using Lapack = Subroutine<Int, Parameters...>;
  template <class ForReal, class ForComplex>
  using Either = std::conditional_t<is_complex<T>, ForComplex, ForReal>;

  static std::string name(const char* real, const char* complex = nullptr) {
    const char* prefixes = is_complex<T> ? "cz" : "sd";
    return prefixes[std::is_same_v<Real, double> ? 1 : 0] +
           std::string(is_complex<T> && complex != nullptr ? complex : real);
  }

  const support::Library& library;

  Blas<Int, T, T*, Int> scal{library, name("scal")};
  Blas<Int, T, const T*, Int, T*, Int> axpy{library, name("axpy")};
  Blas<char, Int, Int, T, const T*, Int, const T*, Int, T, T*, Int> gemv{library, name("gemv")};
  Blas<char, Int, T, const T*, Int, const T*, Int, T, T*, Int> hemv{library, name("symv", "hemv")};
  Blas<char, char, char, Int, const T*, Int, T*, Int> trsv{library, name("trsv")};
  Blas<char, char, Int, Int, Int, T, const T*, Int, const T*, Int, T, T*, Int> gemm{library,
                                                                                    name("gemm")};
  Blas<char, char, Int, Int, Real, const T*, Int, Real, T*, Int> herk{library,
                                                                      name("syrk", "herk")};
  Blas<char, char, Int, Int, T, const T*, Int, const T*, Int, Real, T*, Int> her2k{
      library, name("syr2k", "her2k")};
  Blas<char, char, char, char, Int, Int, T, const T*, Int, T*, Int> trsm{library, name("trsm")};
  Blas<Int, T*, Int, Int, Int, const Int*, Int> laswp{library, name("laswp")};

  Lapack<char, Int, T*, Int> potrf{library, name("potrf")};
  Lapack<Int, Int, T*, Int, Int*> getrf{library, name("getrf")};
  Lapack<Int, Int, T*, Int, T*, T*, Int> geqrf{library, name("geqrf")};
  Lapack<Int, Int, T*, Int, T*, Int> geqrt3{library, name("geqrt3")};
  Lapack<Int, Int, Int, T*, Int, const T*, T*, Int> ungqr{library, name("orgqr", "ungqr")};

  Lapack<Int, char, Int, T*, Int, T*, Int> hegst{library, name("sygst", "hegst")};
  Lapack<char, Int, T*, Int, Real*, Real*, T*, T*, Int> hetrd{library, name("sytrd", "hetrd")};
  Lapack<char, char, char, Int, Int, T*, Int, const T*, T*, Int, T*, Int> unmtr{
      library, name("ormtr", "unmtr")};
  Blas<Int, T*, T*, Int, T*> larfg{library, name("larfg")};
  Blas<char, char, Int, Int, const T*, Int, const T*, T*, Int> larft{library, name("larft")};
  Blas<char, char, char, char, Int, Int, Int, const T*, Int, const T*, Int, T*, Int, T*, Int> larfb{
      library, name("larfb")};

  // Bidiagonal and tridiagonal matrices are real.
  Lapack<char, char, Int, Real*, Real*, Real*, Int, Real*, Int, Real*, Int*, Real*, Int*> bdsdc{
      library, Routines<Real>::name("bdsdc")};
  Lapack<Int, Real*, Real*> sterf{library, Routines<Real>::name("sterf")};
  Lapack<char, Int, Real*, Real*, Real*, Int, Real*, Int, Int*, Int> stedc{
      library, Routines<Real>::name("stedc")};
  Lapack<char, char, Int, Real*, Real*, Real, Real, Int, Int, Real, Int*, Real*, Real*, Int, Real*,
         Int*, Int*>
      stevx{library, Routines<Real>::name("stevx")};

  Either<Lapack<char, char, Int, T*, Int, T*, T*, T*, Int, T*, Int, T*, Int>,
         Lapack<char, char, Int, T*, Int, T*, T*, Int, T*, Int, T*, Int, Real*>>
      geev{library, name("geev")};
  Either<Lapack<char, Int, Int, T*, Int, T*, T*, Int, T*, Int, T*, Int, Int*>,
         Lapack<char, Int, Int, T*, Int, Real*, T*, Int, T*, Int, T*, Int, Real*, Int*>>
      gesdd{library, name("gesdd")};
};

}  // namespace tenon::lapack
