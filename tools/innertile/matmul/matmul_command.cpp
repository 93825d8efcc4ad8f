#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "common/arguments.h"
#include "common/text.h"
#include "innertile/commands.h"
#include "innertile/matmul/matmul.h"

namespace innertile::tools {
namespace {

constexpr auto kActivations = std::to_array<std::pair<std::string_view, innertile_activation>>({
    {"none", INNERTILE_ACTIVATION_NONE},
    {"relu", INNERTILE_ACTIVATION_RELU},
    {"gelu", INNERTILE_ACTIVATION_GELU},
    {"gelu_tanh", INNERTILE_ACTIVATION_GELU_TANH},
    {"silu", INNERTILE_ACTIVATION_SILU},
    {"swish", INNERTILE_ACTIVATION_SILU},
});

innertile_activation ParseActivation(std::string_view text) {
  std::string wanted = Lowercase(text);
  std::ranges::replace(wanted, '-', '_');
  for (const auto& [name, activation] : kActivations) {
    if (name == wanted) return activation;
  }
  throw std::runtime_error(
      fmt::format("unknown activation '{}'; try relu, gelu, gelu_tanh or silu", text));
}

template <typename Store>
CLI::Option* AddText(CLI::App& command, const char* name, const char* placeholder, const char* help,
                     const Store& store) {
  return command.add_option_function<std::string>(name, store, help)->type_name(placeholder);
}

// CLI11 would read an empty argument, such as an unset shell variable, as 0.
std::string RefuseEmpty(const std::string& text) {
  return text.empty() ? "the value is empty" : "";
}

// CLI11 reads -:TENSOR as an option named ':'. So that option exists, and passes its value on.
void AcceptTensorsOfStandardInput(CLI::App& command, CLI::Option& a, CLI::Option& b) {
  const auto pass_on = [&a, &b](const std::string& tensor) {
    (a.empty() ? a : b).add_result("-:" + tensor);
  };
  AddText(command, "-:", "TENSOR", "", pass_on)->trigger_on_parse()->group("");
}

}  // namespace

void AddMatmulCommand(CLI::App& app) {
  const auto request = std::make_shared<MatmulRequest>();
  CLI::App& command =
      *app.add_subcommand("matmul", "Multiply .npy arrays, or an array by a GGUF tensor");
  command.footer(
      "Computes activation(alpha * scale * (A·B) + beta * C + bias), with numpy.matmul's "
      "shapes.\n\n"
      "  innertile matmul a.npy b.npy -o c.npy\n"
      "  innertile matmul x.npy model.gguf:blk.0.ffn_up.weight -o y.npy");
  const auto add_file = [&](const char* name, auto& path, const char* help) {
    return AddText(command, name, "FILE", help, [&path](const std::string& text) { path = text; })
        ->check(RefuseEmpty);
  };

  CLI::Option* a = add_file("A", request->a, "M×K, as .npy; - is the standard input")->required();
  CLI::Option* b =
      add_file("B", request->b, "K×N as .npy, or model.gguf:TENSOR for A·Wᵀ")->required();
  AcceptTensorsOfStandardInput(command, *a, *b);
  add_file("-o,--output", request->output, "The result, as .npy; - is the standard output")
      ->required();
  command.add_flag("--transpose-a", request->transposes.a, "A is stored as K×M");
  command.add_flag("--transpose-b", request->transposes.b, "B is stored as N×K");
  command.add_option("--alpha", request->alpha, "Multiplies the product (default 1)")
      ->check(RefuseEmpty);
  CLI::Option* c = add_file("--c", request->c, "An array of the result's shape and type, to add");
  command.add_option("--beta", request->beta, "Multiplies --c (default 1)")
      ->check(RefuseEmpty)
      ->needs(c);
  add_file("--scale", request->scale, "N values that multiply the columns");
  add_file("--bias", request->bias, "N values to add to each row");
  AddText(command, "--activation", "NAME", "relu, gelu, gelu_tanh or silu",
          [request](const std::string& text) { request->activation = ParseActivation(text); });
  AddText(command, "--out-type", "TYPE",
          "f32, f16, bf16, f64, i32, c64 or c128 (default: that of the sums)",
          [request](const std::string& text) { request->result_type = ParseType(text); });
  add_file("--ids", request->ids, "Tokens×used expert ids, where B holds experts");
  command.add_option("--threads", request->threads, "At most this many (default: all cores)")
      ->check(CLI::Range(0, std::numeric_limits<int32_t>::max()).description(""));
  command.callback([request] { RunMatmul(*request); });
}

}  // namespace innertile::tools
