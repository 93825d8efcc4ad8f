// The host as the library has it, after its check of AMX at first use.
#ifndef INNERTILE_TOOLS_INNERTILE_LIBRARY_HOST_H_
#define INNERTILE_TOOLS_INNERTILE_LIBRARY_HOST_H_

#include "innertile/innertile.h"
#include "platform/host.h"

namespace innertile::tools {

inline Host LibraryHost() {
  Host host = DetectHostWithAmx();
  if (const char* name = innertile_target(); name != nullptr && name != host.target.name) {
    host.GiveUp(Has(FindTarget(name)->features, kAmx) ? kAmxFp16 : kAmx,
                "it failed the check against its model");
  }
  return host;
}

}  // namespace innertile::tools

#endif  // INNERTILE_TOOLS_INNERTILE_LIBRARY_HOST_H_
