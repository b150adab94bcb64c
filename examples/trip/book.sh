#!/bin/sh
# A travel agency whose ledger is a file. It honours the idempotency key, and has no cars in Venice.
set -eu

if [ "$WHAT" = car ] && [ "$CITY" = Venice ]; then
  echo "There are no cars in Venice." >&2
  exit 65
fi

reference="$WHAT-$STEPWELL_IDEMPOTENCY_KEY"
grep -qs "booked $reference" ledger.txt || echo "booked $reference in $CITY" >>ledger.txt
echo "{\"reference\": \"$reference\"}"
