// SPDX-License-Identifier: MIT
#include "core/diagnose/catalogue.h"

const struct p2p_code_entry p2p_catalogue[P2P_CODE_COUNT] = {
#define CODE(id, name, symptom, cause, fix) { name, symptom, cause, fix },
#include "core/diagnose/codes/all.def"
#undef CODE
};
