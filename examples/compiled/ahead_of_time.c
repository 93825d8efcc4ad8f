// Calls the two products that CMakeLists.txt has innertile-compile make.
#include <innertile/innertile.h>
#include <stdio.h>
#include <string.h>

#include "layer.h"
#include "rotate.h"

enum { kTokens = 100, kInputs = 256, kOutputs = 64 };

int main(void) {
  const float points[] = {1, 2, 3, 4};
  const float quarter_turn[] = {0, 1, -1, 0};
  float turned[4];
  rotate(points, quarter_turn, turned);
  printf("%g %g / %g %g\n", turned[0], turned[1], turned[2], turned[3]);  // -2 1 / -4 3

  static int8_t x[kTokens * kInputs];
  static int8_t weights[kOutputs * kInputs];
  static int8_t y[kTokens * kOutputs];
  const float bias[kOutputs] = {64};
  memset(x, 2, sizeof x);
  memset(weights, 3, sizeof weights);
  if (layer(x, weights, y, bias, kTokens) != INNERTILE_OK) {
    puts(innertile_last_error());
    return 1;
  }
  printf("%d %d\n", y[0], y[sizeof y - 1]);  // 100 92
  return 0;
}
