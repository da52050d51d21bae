#!/bin/sh
# Usage: tarball.sh NAME >FILE (from the top of the checkout)
# Prints a gzipped tar of the sources, in a folder NAME. It depends only on their names and contents.
set -eu

list=$(mktemp)
trap 'rm -f "$list" "$list.tar"' EXIT

if [ -e .git ]; then
	git ls-files -z >"$list"
else
	# An unpacked tarball. The patterns are those of .gitignore.
	find . \( -path ./build -o -path ./dist/out -o -path ./prof -o -path ./libprof.a \
		-o -name 'prof.data*' -o -name 'perf.data*' -o -name __pycache__ -o -name '.*_cache' \) \
		-prune -o ! -type d -printf '%P\0' >"$list"
fi
LC_ALL=C sort -z -o "$list" "$list"
tar -cf "$list.tar" --format=gnu --owner=0 --group=0 --numeric-owner --mode=u=rwX,go=rX \
	--mtime="@${SOURCE_DATE_EPOCH:-946684800}" --transform="flags=r;s,^,$1/," --null -T "$list"
gzip -9n <"$list.tar"
