#!/bin/sh
# Usage: mix.sh [ROUNDS]
# Runs sqlite3, xz, g++ and perl side by side. A round is the same work every time, about a second
# of CPU for each program. Writes no files.
set -eu

rounds=${1:-1}
cd "$(dirname "$0")/mix"

run() {
	case $1 in
	sqlite3) sqlite3 -init /dev/null :memory: <orders.sql ;;
	xz) perl text.pl 250000 | xz -6 -T1 ;;
	g++) g++ -O2 -S -o - index.cc ;;
	perl) perl text.pl 700000 | perl words.pl ;;
	esac
}

repeat() {
	round=0
	while [ $round -lt "$rounds" ]; do
		run "$1" >/dev/null
		round=$((round + 1))
	done
}

pids=
for program in sqlite3 xz g++ perl; do
	repeat $program &
	pids="$pids $!"
done
# Background jobs ignore Ctrl-C. SIGTERM ends their loops, and the round in hand runs out.
# shellcheck disable=SC2064 # the list is complete
trap "kill $pids; exit 130" INT TERM
status=0
for pid in $pids; do
	wait "$pid" || status=$?
done
exit $status
