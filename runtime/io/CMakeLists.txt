find_package(ZLIB REQUIRED)

target_sources(tenon_sdk PRIVATE
  atomic_file.cpp
  contents.cpp
  elements.cpp
  extent.cpp
  files.cpp
  input_file.cpp
  npy.cpp
  npz_index.cpp
  npz_output.cpp
  reader.cpp
  safetensors_index.cpp
  safetensors_output.cpp
  text.cpp
  writer.cpp)
target_link_libraries(tenon_sdk PRIVATE ZLIB::ZLIB)
