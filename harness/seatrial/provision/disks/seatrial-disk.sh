#!/bin/bash
# Runs on a node, with the programs of kind's upstream image. Each volume is a sparse file in the node's pool.
# The pool is a file system of a fixed size, so the volumes together can never take more of the host.
set -euo pipefail
shopt -s nullglob
export PATH=/usr/sbin:/usr/bin:/sbin:/bin
home=/var/lib/seatrial-disks
pool=$home/pool
volumes=$home/volumes

format() {  # FILE BYTES
  local log=$(($2 > 256 << 20 ? 16 : 6))m  # the usual 64 MB would be much of a small volume
  truncate --size "$2" "$1.new"
  if command -v mkfs.xfs > /dev/null; then
    # The first flag allows less than 300 MB. The options file leaves out what older kernels cannot mount.
    mkfs.xfs --unsupported -qfK -c options=/usr/share/xfsprogs/mkfs/lts_5.4.conf -l size=$log "$1.new" > /dev/null
  else
    mkfs.ext4 -qF -m 0 -T default -E nodiscard,lazy_itable_init=1,lazy_journal_init=1 "$1.new"
  fi
  mv "$1.new" "$1"
  sync "$1" "$(dirname "$1")"
}

# The device clears itself with its last mount, however the node ends. Until then it holds the lock on its file,
# so a node that boots again waits for it. `mount -o loop` would reuse it, and finds no device newer than the node.
attach() {
  local options=discard
  [ "$(blkid -p -o value -s TYPE "$1")" = xfs ] || options+=,noinit_itable
  mkdir -p "$2"
  perl - "$1" "$2" "$options" <<'PERL'
my ($image, $folder, $options) = @ARGV;
my ($LOCK_EX, $LOOP_CTL_GET_FREE, $LOOP_CONFIGURE, $AUTOCLEAR) = (2, 0x4C82, 0x4C0A, 4);
open(my $file, "+<", $image) or die "$image: $!\n";
flock($file, $LOCK_EX) or die "$image: $!\n";
open(my $control, "+<", "/dev/loop-control") or die "no loop devices: /dev/loop-control: $!\n";
while (1) {
  my $number = 0 + (ioctl($control, $LOOP_CTL_GET_FREE, 0) or die "no free loop device: $!\n");
  my $path = "/dev/loop$number";
  system("mknod $path b \$(tr : ' ' < /sys/block/loop$number/dev)") unless -b $path;
  open(my $device, "+<", $path) or die "$path: $!\n";
  my $config = pack("L x56 L Z64 x176", fileno($file), $AUTOCLEAR, $image);
  exit(system("mount", "-o", $options, $path, $folder) ? 1 : 0) if ioctl($device, $LOOP_CONFIGURE, $config);
  die "$path: $!\n" unless $!{EBUSY};  # the devices belong to the whole machine, and someone else was quicker
}
PERL
}

# The shutdown request of ext4 and XFS, with the flag that flushes neither data nor journal.
drop_unsynced() {
  perl -e 'for (@ARGV) { my ($f, $flag) = (undef, pack("L", 2));
    open($f, "<", $_) && ioctl($f, 0x8004587D, $flag) or $!{EIO} or die "$_: $!\n" }' "$@"
}

# Pods get the folder `data`. It exists only while the volume is mounted, so none can start on the bare node.
make_root() {
  mkdir -p "$volumes/$1/data"
  chmod 777 "$volumes/$1/data"
  sync --file-system "$volumes/$1"
}

is_mounted() { grep -qF " $volumes/$1 " /proc/self/mountinfo; }  # `mountpoint` fails on one that was shut down

free_bytes() { echo $(($(stat --file-system --format '%a * %S' "$1"))); }

setup() {  # NODES: the pools of so many nodes share half of what is free
  mkdir -p "$home"
  [ -f "$pool.img" ] || format "$pool.img" $(($(free_bytes "$home") / 2 / $1 >> 20 << 20))
  boot
  cat > /etc/systemd/system/seatrial-disks.service <<UNIT
[Unit]
Before=kubelet.service
[Service]
Type=oneshot
ExecStart=$0 boot
[Install]
WantedBy=multi-user.target
UNIT
  ln -sf ../seatrial-disks.service /etc/systemd/system/multi-user.target.wants/
  # ext4 grows while it is mounted only for a process with CAP_SYS_RESOURCE.
  if command -v mkfs.xfs > /dev/null || ((0x$(sed -n 's/^CapEff:\s*//p' /proc/self/status) >> 24 & 1)); then
    echo expandable
  fi
}

boot() {
  local image name failed=0
  mountpoint -q "$pool" || attach "$pool.img" "$pool"
  for image in "$pool"/*.img; do
    name=$(basename "$image" .img)
    is_mounted "$name" || attach "$image" "$volumes/$name" || failed=1
  done
  return $failed
}

room() {
  mountpoint -q "$pool" || { echo "the pool is not mounted: see journalctl -u seatrial-disks" >&2; exit 1; }
  if (($(free_bytes "$pool") < 64 << 20)); then
    echo "the volumes of $HOSTNAME have used up their $(($(stat --format %s "$pool.img") >> 20)) MiB of the host" >&2
    exit 1
  fi
}

create() {  # NAME BYTES
  room
  [ -f "$pool/$1.img" ] || format "$pool/$1.img" "$2"
  is_mounted "$1" || attach "$pool/$1.img" "$volumes/$1"
  make_root "$1"
}

grow() {  # NAME BYTES
  local type device
  read -r type device < <(findmnt --noheadings --output fstype,source --mountpoint "$volumes/$1")
  truncate --no-create --size ">$2" "$pool/$1.img"
  losetup --set-capacity "$device"
  if [ "$type" = xfs ]; then xfs_growfs "$volumes/$1"; else resize2fs "$device"; fi
}

fail() {  # NAME: from now on, every read and write is an I/O error
  if is_mounted "$1"; then drop_unsynced "$volumes/$1"; fi
}

detach() {  # NAME
  fail "$1"  # or the unmount would first write out what nobody will read
  if is_mounted "$1"; then umount --lazy "$volumes/$1"; fi
}

remove() {  # NAME
  detach "$1"
  rm -rf "$pool/$1.img" "${volumes:?}/$1"
}

replace() {  # NAME: by an empty one
  format "$pool/$1.img" "$(stat --format %s "$pool/$1.img")"
  detach "$1"
  attach "$pool/$1.img" "$volumes/$1"
  make_root "$1"
}

fill() {  # NAME: prints the bytes that are still free. Reserved blocks are never written, so they cost the host nothing.
  local filler=$volumes/$1/filler step
  is_mounted "$1"
  touch "$filler"
  sync --file-system "$filler"
  for ((step = 1 << 40; step >= 4096; step /= 2)); do
    while ((step <= $(free_bytes "$filler"))); do
      fallocate --offset "$(stat --format %s "$filler")" --length $step "$filler" 2> /dev/null || break
    done
  done
  sync "$filler"
  free_bytes "$filler"
}

is_filled() { [ ! -s "$volumes/$1/filler" ] || echo yes; }

unfill() {  # NAME. XFS frees a deleted file's blocks later, and a truncated one's at once.
  if [ -f "$volumes/$1/filler" ]; then truncate --size 0 "$volumes/$1/filler" && sync "$volumes/$1/filler"; fi
}

cut_power() {  # Nothing may run between this and the end of the node, or it would see I/O errors and act on them.
  local mounted caller=$PPID
  [ -f /kind/version ]  # anywhere but on a node, the signal below would stop the whole machine
  mapfile -t mounted < <(findmnt --list --noheadings --output target | grep "^$volumes/")
  kill -STOP -1
  while ((caller > 1)); do
    kill -CONT $caller
    caller=$(sed -n 's/^PPid:\s*//p' /proc/$caller/status)
  done
  drop_unsynced "${mounted[@]}"
}

"$@"
