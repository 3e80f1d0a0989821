#!/bin/sh
# Sends a dump, and exits 0 only once it has landed. Piecewise compresses the delta: a dump that
# pg_dump has compressed would differ all through.
exec piecewise send --from-command pg_dump --from-command "$DATABASE" --target-name shop.sql \
  --to "$QUEUE" --delta --compress zstd --rate 1MB --wait
