// The table with which `innertile run --profile` ends.
#ifndef INNERTILE_TOOLS_INNERTILE_RUN_PROFILE_TABLE_H_
#define INNERTILE_TOOLS_INNERTILE_RUN_PROFILE_TABLE_H_

#include <string>

#include "common/profile.h"

namespace innertile::tools {

std::string TableOf(const Profile& profile);

}  // namespace innertile::tools

#endif  // INNERTILE_TOOLS_INNERTILE_RUN_PROFILE_TABLE_H_
