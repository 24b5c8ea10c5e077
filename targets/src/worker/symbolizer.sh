#!/bin/sh
# Stands in for llvm-symbolizer, and answers a stack that it has seen before from the worker's cache.
# Reading symbols costs more than compiling, and minimizing a crash asks about one stack again and again.
stack=$(cat)
answer=$XDG_CACHE_HOME/stack-$(printf '%s\n' "$*" "$stack" | sha1sum | cut -c -40)
if [ ! -f "$answer" ]; then
  printf '%s\n' "$stack" | "$DIVERGE_SYMBOLIZER" "$@" >"$answer.part" || exit
  mv "$answer.part" "$answer"
fi
exec cat "$answer"
