// The checks of the nodes that are served only in whole graphs.
#ifndef INNERTILE_INTEGRATIONS_GGML_CHECKS_ROW_CHECKS_H_
#define INNERTILE_INTEGRATIONS_GGML_CHECKS_ROW_CHECKS_H_

namespace innertile::ggml {

void AdmitRowOperations();

}  // namespace innertile::ggml

#endif  // INNERTILE_INTEGRATIONS_GGML_CHECKS_ROW_CHECKS_H_
