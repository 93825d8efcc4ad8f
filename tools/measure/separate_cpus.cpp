#include <cstdio>
#include <exception>

#include "measure/system.h"

namespace innertile::measure {

SeparateCpus::SeparateCpus() : allowed_(AllowedCpus()) {
  if (allowed_.size() < 2) return;
  ConfineAllThreads({allowed_.begin() + 1, allowed_.end()});
  PinThisThread(allowed_.front());
}

SeparateCpus::~SeparateCpus() {
  if (allowed_.size() < 2) return;
  try {
    ConfineAllThreads(allowed_);
  } catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
  }
}

}  // namespace innertile::measure
