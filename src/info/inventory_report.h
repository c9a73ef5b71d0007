/* The report's part on devices. */
#ifndef INFO_INVENTORY_REPORT_H
#define INFO_INVENTORY_REPORT_H

#include "base/json.h"
#include "info/inventory.h"

void inventory_print(const struct inventory *inventory, bool in_full, FILE *stream);
void inventory_write_json(const struct inventory *inventory, struct json *json);

#endif
