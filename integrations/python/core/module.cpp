// innertile._core. It is private, and takes its arguments by position alone.
#include "python/core/arrays/attention.h"
#include "python/core/arrays/products.h"
#include "python/core/arrays/recurrent.h"
#include "python/core/formats/dequantize.h"
#include "python/core/formats/k_quants.h"
#include "python/core/torch/attention.h"
#include "python/core/torch/linear.h"
#include "python/core/torch/recurrent.h"
#include "python/core/weights.h"

using namespace innertile::python;  // NOLINT(google-build-using-namespace)

NB_MODULE(_core, module) {  // NOLINT(readability-identifier-naming)
  // What a daemon thread holds is never freed, and that is no fault to report at exit.
  nb::set_leak_warnings(false);
  ImportNumpy();
  const auto any = nb::arg().none();

  nb::class_<Weights>(module, "Weights")
      .def(nb::init<nb::handle, const char*, nb::handle, int32_t, bool>(), any, nb::arg(), any,
           nb::arg(), nb::arg())
      .def("_columns", &Weights::Columns)
      .def_prop_ro(
          "shape", [](const Weights& weights) { return ToTuple(weights.shape()); },
          "(K, N), or (E, K, N).")
      .def_prop_ro(
          "format", [](const Weights& weights) { return innertile_type_name(weights.type()); },
          "A name such as 'f32', 'i8' or 'q4_k'.")
      .def_prop_ro("_in_place", [](const Weights& weights) { return bool(weights.source()); })
      .def_prop_ro("nbytes", &Weights::bytes, "The memory that they take; 0 in place.");

  DefineTorchLinear(module);
  DefineTorchRecurrent(module);
  module.def("torch_attention", AttendToTensors, any, any, any, any, any, nb::arg(), nb::arg(),
             nb::arg(), nb::arg());

  module.def(
      "matmul",
      [](nb::handle a, nb::handle b, nb::handle out, nb::handle out_dtype, nb::handle scale,
         nb::handle bias, nb::handle activation,
         bool explain) { return Matmul(a, b, {out, out_dtype, scale, bias, activation}, explain); },
      any, any, any, any, any, any, any, nb::arg());
  module.def(
      "matmul_id",
      [](nb::handle x, nb::handle w, nb::handle ids, nb::handle out, nb::handle out_dtype,
         nb::handle scale, nb::handle bias, nb::handle activation) {
        return MatmulId(x, w, ids, {out, out_dtype, scale, bias, activation});
      },
      any, any, any, any, any, any, any, any);
  module.def("attention", AttendToArrays, any, any, any, any, nb::arg(), any, any, any, any, any,
             any);
  module.def("linear_attention", LinearAttentionOfArrays, any, any, any, any, any, any, any, any);
  module.def("causal_conv", CausalConvOfArrays, any, any, any, any, any, any);
  module.def(
      "as_array", [](nb::handle value, const char* name) { return Array(value, name).object(); },
      any, nb::arg());
  module.def("block", [](const char* name) {
    const innertile_type type = innertile_type_from_name(name);
    return nb::make_tuple(innertile_type_block_values(type), innertile_type_block_bytes(type));
  });
  module.def("round_to_k_quants", RoundToKQuants);
  module.def("dequantize", Dequantize);
  module.def("target_has", [](const char* feature) { return innertile_target_has(feature) != 0; });
  module.def("version", innertile_version);
  module.def("get_num_threads", innertile_num_threads);
  module.def("set_num_threads", [](int32_t threads) { Check(innertile_set_num_threads(threads)); });
}
