// Comes before any Highway header. Each kernel is compiled for AVX-512, AVX2 or NEON, and for one portable fallback.
#pragma once

// The bit after NEON's is NEON without AES, in the releases of Highway that have it.
#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_NEON | HWY_NEON << 1 | HWY_EMU128 | HWY_SCALAR))
