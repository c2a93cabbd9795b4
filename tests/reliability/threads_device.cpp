// The mock backend as a plugin that waits until its device is wanted.
#include <tenon/plugin/registry.hpp>

#include "support/mock_backend.hpp"

TENON_DEVICE_PLUGIN("mock", "1.0.0", registry) { tenon::test::register_mock_backend(registry); }
