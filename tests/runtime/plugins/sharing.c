/* A plugin that passes the host's object "share" on as the share of the machine. */
#include <string.h>
#include <tenon/tenon.h>

static TenonError* initialize(void* state, TenonRegistry* registry) {
  (void)state;
  const TenonOption option = {sizeof(option), "share_node", TENON_KIND_BOOL, NULL, NULL};
  TenonValue wanted;
  const void* bytes = NULL;
  TenonError* error = tenon_registry_option(registry, &option, &wanted);
  if (error == NULL) error = tenon_registry_object(registry, "share", sizeof(TenonShare), &bytes);
  if (bytes == NULL) return error;
  TenonShare share;
  memcpy(&share, bytes, sizeof(share));
  return tenon_registry_set_share(registry, &share);
}

const TenonPlugin* tenon_plugin(void) {
  static const TenonPlugin plugin = {.size = sizeof(plugin),
                                     .abi_version = TENON_ABI_VERSION,
                                     .name = "sharing",
                                     .initialize = initialize};
  return &plugin;
}
