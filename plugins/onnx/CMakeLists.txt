find_path(TENON_PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp)
if(NOT TENON_PROTOZERO_INCLUDE_DIR)
  tenon_note_omission("the plugin onnx, which needs protozero's headers (libprotozero-dev)")
  return()
endif()

tenon_add_shipped_plugin(onnx)
tenon_add_unit(tenon_onnx files plugin.cpp file/messages.cpp file/outline.cpp file/saving.cpp
  file/tensors.cpp import/importer.cpp import/model.cpp import/order.cpp import/outsiders.cpp)
# Operators only call ops, and mostly once for each set of shapes.
tenon_add_unit(tenon_onnx operators operators/activations.cpp operators/attention.cpp
  operators/call.cpp operators/control.cpp operators/convolution.cpp operators/creation.cpp
  operators/elementwise.cpp operators/images.cpp operators/indexing.cpp operators/losses.cpp
  operators/microsoft.cpp operators/normalization.cpp operators/pooling.cpp operators/products.cpp
  operators/quantization.cpp operators/recurrent.cpp operators/reductions.cpp
  operators/sequences.cpp operators/shapes.cpp operators/signals.cpp operators/table.cpp
  operators/block_weights.cpp operators/windows.cpp
  OPTIONS $<$<CONFIG:Release>:-Os>)
target_include_directories(tenon_onnx SYSTEM PRIVATE ${TENON_PROTOZERO_INCLUDE_DIR})
