// The flags with which `bench` and `explain` choose an operation other than a product.
#ifndef INNERTILE_TOOLS_INNERTILE_OPERATION_H_
#define INNERTILE_TOOLS_INNERTILE_OPERATION_H_

#include <CLI/CLI.hpp>
#include <initializer_list>
#include <string>

#include "measure/recurrent.h"

namespace innertile::tools {

struct Operation {
  bool attention = false;
  bool linear_attention = false;
  bool causal_conv = false;
  std::string rule;  // empty if none is given

  // The flags exclude each other, and the options that serve products alone.
  void AddFlags(CLI::App& command, std::initializer_list<CLI::Option*> of_products);

  [[nodiscard]] bool IsProduct() const { return !attention && !linear_attention && !causal_conv; }
  // Without --rule, this is the delta rule.
  [[nodiscard]] measure::Rule ChosenRule() const;
};

}  // namespace innertile::tools

#endif  // INNERTILE_TOOLS_INNERTILE_OPERATION_H_
