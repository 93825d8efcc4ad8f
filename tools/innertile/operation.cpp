#include "innertile/operation.h"

#include <algorithm>
#include <vector>

namespace innertile::tools {

using measure::kRuleNames;

void Operation::AddFlags(CLI::App& command, std::initializer_list<CLI::Option*> of_products) {
  std::vector<CLI::Option*> others = of_products;
  const auto add = [&](const char* name, bool& flag, const char* help) {
    CLI::Option* option = command.add_flag(name, flag, help);
    for (CLI::Option* other : others) option->excludes(other);
    return others.emplace_back(option);
  };
  add("--attention", attention,
      "Attention: --types are the cache's, and --shape is QUERIESxKEYSxDEPTH");
  add("--causal-conv", causal_conv,
      "The causal convolution: --types are x's, and --shape is TOKENSxCHANNELSxTAPS");
  CLI::Option* linear =
      add("--linear-attention", linear_attention,
          "Linear attention: --types are those of q, k and v, and --shape is TOKENSxHEADSxDEPTH");
  command.add_option("--rule", rule, "The kind of linear attention")
      ->transform(CLI::IsMember(std::vector<std::string>(kRuleNames.begin(), kRuleNames.end()),
                                CLI::ignore_case))
      ->needs(linear);
}

measure::Rule Operation::ChosenRule() const {
  if (rule.empty()) return measure::Rule::kDelta;
  return static_cast<measure::Rule>(std::ranges::find(kRuleNames, rule) - kRuleNames.begin());
}

}  // namespace innertile::tools
