#include "postgres/libpq.hpp"

#include <dlfcn.h>

#include <stepwell/base/error.hpp>

namespace stepwell::storage::postgres {

void* Libpq::load_symbol(const char* name) {
  static void* const library = dlopen("libpq.so.5", RTLD_NOW);
  void* function = library == nullptr ? nullptr : dlsym(library, name);
  if (function == nullptr) {
    throw Error("bad_store", "a PostgreSQL store needs libpq 14 or later (on Debian, the package libpq5)");
  }
  return function;
}

const Libpq& pq() {
  static const Libpq functions;
  return functions;
}

}  // namespace stepwell::storage::postgres
