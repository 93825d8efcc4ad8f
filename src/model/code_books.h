// Each entry stands for four or eight weights. Its hexadecimal digits, from the right, say which of
// the format's levels each of them has.
#ifndef INNERTILE_MODEL_CODE_BOOKS_H_
#define INNERTILE_MODEL_CODE_BOOKS_H_

#include <array>
#include <cstdint>

namespace innertile {

extern const std::array<uint32_t, 2048> kIq1Grid;
extern const std::array<uint32_t, 256> kIq2XxsGrid;
extern const std::array<uint32_t, 512> kIq2XsGrid;
extern const std::array<uint32_t, 1024> kIq2SGrid;
extern const std::array<uint32_t, 256> kIq3XxsGrid;
extern const std::array<uint32_t, 512> kIq3SGrid;

}  // namespace innertile

#endif  // INNERTILE_MODEL_CODE_BOOKS_H_
