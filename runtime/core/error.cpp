// Errors, text and versions in the C ABI.
#include "core/error.hpp"

#include "core/escape.hpp"

struct TenonError {
  TenonErrorCode code;
  const char* message;
};

namespace {

/// Stands in for any error that there is no memory to describe.
constinit TenonError no_memory{TENON_ERROR_OUT_OF_MEMORY, "out of host memory"};

}  // namespace

namespace tenon::core {

std::string vtext(fmt::string_view pattern, fmt::format_args arguments) {
  return fmt::vformat(pattern, arguments);
}

void rethrow_about(std::string_view subject, const Error& error) {
  const std::string prefix = std::string(subject) + ": ";
  if (std::string_view(error.what()).starts_with(prefix)) throw Error(error);
  throw Error(error.code(), prefix + error.what());
}

bool accepted(TenonError* error) {
  if (error == nullptr) return true;
  if (error->code != TENON_ERROR_DECLINED) check(error);
  tenon_error_free(error);
  return false;
}

char* export_text(const std::string& text) {
  char* copy = new char[text.size() + 1];
  std::memcpy(copy, text.c_str(), text.size() + 1);
  return copy;
}

}  // namespace tenon::core

uint32_t tenon_abi_version() { return TENON_ABI_VERSION; }

const char* tenon_version() { return TENON_VERSION; }

void tenon_text_free(char* text) { delete[] text; }  // NOLINT(readability-non-const-parameter)

TenonError* tenon_error_new(TenonErrorCode code, const char* message) {
  if (message == nullptr) message = "";
  const std::size_t bytes = std::strlen(message) + 1;
  void* memory = ::operator new(sizeof(TenonError) + bytes, std::nothrow);
  if (memory == nullptr) return &no_memory;
  char* copy = static_cast<char*>(memory) + sizeof(TenonError);
  std::memcpy(copy, message, bytes);
  return new (memory) TenonError{code, copy};
}

TenonErrorCode tenon_error_code(const TenonError* error) {
  return error != nullptr ? error->code : 0;
}

const char* tenon_error_message(const TenonError* error) {
  return error != nullptr ? error->message : "";
}

void tenon_error_free(TenonError* error) {
  if (error != &no_memory) ::operator delete(error);
}

void tenon_escape(const char* name, char* buffer, size_t size) {
  if (buffer == nullptr || size == 0) return;
  std::size_t length = 0;
  try {
    const std::string whole = tenon::core::escaped(name != nullptr ? name : "");
    length = std::min(whole.size(), size - 1);
    while ((static_cast<unsigned char>(whole[length]) & 0xC0) == 0x80) --length;
    whole.copy(buffer, length);
  } catch (const std::bad_alloc&) {
    length = 0;
  }
  buffer[length] = '\0';
}
