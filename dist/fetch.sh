#!/bin/sh
# Usage: fetch.sh DIR SUITE ARCHITECTURE PACKAGE..
#        fetch.sh DIR SUITE source PACKAGE [PATTERN..]
# Unpacks Debian packages into DIR, unless it exists; or one package's upstream source, or the
# files of it that match. They come from the mirror that apt is set up for, without root and without
# touching apt's own state.
set -eu

dir=$1 suite=$2 architecture=$3
shift 3
[ ! -d "$dir" ] || exit 0
mkdir -p "$(dirname "$dir")"
exec 9>"$dir.lock"
flock 9
[ ! -d "$dir" ] || exit 0

# shellcheck disable=SC2016 # apt expands these
mirror=$(apt-get indextargets --no-release-info --format '$(RELEASE) $(REPO_URI) $(COMPONENT)' |
	awk '$1 ~ /^(stable|bookworm|trixie)$/ && $3 == "main" { print $2; exit }')
if [ -z "$mirror" ]; then
	echo "fetch.sh: can't get $*: apt has no Debian mirror" >&2
	exit 1
fi

work=$(mktemp -d "$dir.XXXXXX")
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir -p lists/partial archives/partial empty root
: >status
type=deb
[ "$architecture" != source ] || type=deb-src architecture=all
echo "$type [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main" >sources.list
cat >apt.conf <<END
Dir::State "$work";
Dir::State::status "$work/status";
Dir::Cache "$work";
Dir::Etc::sourcelist "$work/sources.list";
Dir::Etc::sourceparts "$work/empty";
#clear APT::Architectures;
#clear APT::Update;
#clear Acquire::IndexTargets::deb::DEP-11;
APT::Architecture "$architecture";
APT::Architectures { "$architecture"; };
APT::Sandbox::User "$(id -un)";
Acquire::Languages "none";
END

echo "Fetching $dir from Debian $suite" >&2
apt-get -qq -c apt.conf update >&2
if [ $type = deb-src ]; then
	apt-get -qq -c apt.conf source --download-only "$1" >&2
	shift
	rm -f ./*.asc
	tar -xf ./*.orig.tar.* --strip-components=1 --no-same-owner -C root --wildcards "$@"
else
	apt-get -qq -c apt.conf download "$@" >&2
	for package in ./*.deb; do
		dpkg-deb -x "$package" root
	done
fi
mv root "$dir"
