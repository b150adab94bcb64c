#pragma once

#include <libpq-fe.h>

namespace stepwell::storage::postgres {

/// The functions of libpq, which is loaded on first use: with its Kerberos, LDAP and GnuTLS libraries it would add
/// milliseconds to the start of every program, most of which use SQLite.
struct Libpq {
  static void* load_symbol(const char* name);

// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is the name that is declared
#define STEPWELL_PQ(name) decltype(&PQ##name) name = reinterpret_cast<decltype(&PQ##name)>(load_symbol("PQ" #name))
  STEPWELL_PQ(clear);
  STEPWELL_PQ(connectdbParams);
  STEPWELL_PQ(conninfoFree);
  STEPWELL_PQ(conninfoParse);
  STEPWELL_PQ(consumeInput);
  STEPWELL_PQ(enterPipelineMode);
  STEPWELL_PQ(errorMessage);
  STEPWELL_PQ(finish);
  STEPWELL_PQ(flush);
  STEPWELL_PQ(freemem);
  STEPWELL_PQ(getResult);
  STEPWELL_PQ(getvalue);
  STEPWELL_PQ(isBusy);
  STEPWELL_PQ(notifies);
  STEPWELL_PQ(ntuples);
  STEPWELL_PQ(pipelineSync);
  STEPWELL_PQ(resultErrorField);
  STEPWELL_PQ(resultStatus);
  STEPWELL_PQ(sendPrepare);
  STEPWELL_PQ(sendQueryPrepared);
  STEPWELL_PQ(setNoticeProcessor);
  STEPWELL_PQ(setnonblocking);
  STEPWELL_PQ(socket);
  STEPWELL_PQ(status);
#undef STEPWELL_PQ
};

/// Throws `bad_store` if libpq 14 or later is not installed.
const Libpq& pq();

}  // namespace stepwell::storage::postgres
