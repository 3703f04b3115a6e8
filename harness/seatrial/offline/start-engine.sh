#!/bin/sh
# usage: unshare --mount sh start-engine.sh DEBIAN_ROOT RUN_FOLDER DOCKERD_ARGUMENTS...
# The mounts, the network and its firewall all end with dockerd; the machine's own are never touched.
set -eu
root=$1 run=$2
shift 2
touch "$run/outside.net"
mount --bind /proc/self/ns/net "$run/outside.net"
mount --bind "$root/etc/alternatives" /etc/alternatives
mount --bind "$root/usr" /usr
export PATH=/usr/sbin:/usr/bin
exec unshare --net sh -c 'ip link set lo up && exec dockerd "$@"' -- "$@"
