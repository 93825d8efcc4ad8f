// The finite set of kernels that the build emits, and so the set that plans choose from.
#ifndef INNERTILE_PLAN_CATALOGUE_H_
#define INNERTILE_PLAN_CATALOGUE_H_

#include <array>
#include <vector>

#include "model/kernel_key.h"

namespace innertile {

// Eight rows hide any intrinsic's latency, and more would only add kernels.
inline constexpr int kMostTileRows = 8;

// Whole panels or parts of one, and wider tiles that give a few rows enough accumulators.
inline constexpr std::array kTileVectors = {1, 2, 3, 4, 8};

// With k = 1 a matrix is a narrow panel with a long step, which saves some kernels.
bool ReadsRowsAsPanels(const Intrinsic& intrinsic, int vectors);

// Vector registers, temporaries included.
int RegistersFor(const MultiplyKey& key);

// The tallest kernel that the catalogue has of this kind, whatever key.rows says; it has all the
// shorter ones too. 0 if there is none.
int MostRows(const MultiplyKey& key);
int MostRows(const BlockMultiplyKey& key);
int MostRows(const DequantizingMultiplyKey& key);
int MostRows(const KernelKey& key);  // any of those

// Beyond those heights, some kinds have one kernel that counts its rows. The first of these
// includes it, and the second gives it where key.rows needs it.
int MostTileRows(const KernelKey& key);
BlockMultiplyKey WithRoomForRows(BlockMultiplyKey key);

// What a CPU with these features may run.
std::vector<KernelKey> CatalogueKeys(Features features);

}  // namespace innertile

#endif  // INNERTILE_PLAN_CATALOGUE_H_
