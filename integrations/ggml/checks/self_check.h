// Holds what the plug-in has learnt to ggml's own results, on a few tiny graphs.
#ifndef INNERTILE_INTEGRATIONS_GGML_CHECKS_SELF_CHECK_H_
#define INNERTILE_INTEGRATIONS_GGML_CHECKS_SELF_CHECK_H_

namespace innertile::ggml {

// Fills TheService() with what passes, and says what does not. Throws the reason if plain products
// fail, since nothing that was learnt can then be trusted.
void CheckAgainstGgml();

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_CHECKS_SELF_CHECK_H_
