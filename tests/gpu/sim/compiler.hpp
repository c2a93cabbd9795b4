// Turns a kernel's source into a shared object with the host's compiler, and loads that.
#pragma once

#include <memory>

#include "backend/driver.hpp"
#include "machine.hpp"

namespace tenon::sim {

class HostCompiler final : public gpu::Compiler {
 public:
  /// `blanked_line` is "HEADER:LINE", to compile as if that line were empty, or nothing.
  explicit HostCompiler(const std::string& blanked_line);

  [[nodiscard]] std::string identity() const override;
  [[nodiscard]] std::string variant(const std::string& source,
                                    std::span<const gpu::SourceFile> headers,
                                    const gpu::Properties& target) const override;
  [[nodiscard]] std::vector<std::byte> compile(const std::string& source,
                                               std::span<const gpu::SourceFile> headers,
                                               const gpu::Properties& target) const override;

 private:
  /// The text that is compiled for a header.
  [[nodiscard]] std::string text_of(const gpu::SourceFile& header) const;

  std::string blanked_header_;
  std::size_t blanked_line_ = 0;
};

/// The code stays mapped for as long as the result lives.
std::shared_ptr<Module> load_module(std::span<const std::byte> code);

}  // namespace tenon::sim
