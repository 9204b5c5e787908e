/** What the base image holds. The build applies it; docs/images.md describes it. */

export const SUITE = "trixie";

export const PACKAGES = [
  // Without libpam-systemd: it would move whatever runs under sudo out of its command's cgroup.
  ["systemd", "systemd-sysv", "dbus", "sudo", "procps", "tzdata", "netbase", "ca-certificates"],
  ["docker.io", "docker-cli", "docker-compose", "docker-buildx"],
  ["python3", "python3-pip", "python3-venv", "python-is-python3", "build-essential"],
  ["git", "gh", "ripgrep", "tmux", "nano", "vim", "htop", "less", "jq", "file", "sqlite3"],
  ["curl", "rsync", "openssh-client", "openssl", "netcat-openbsd", "iproute2", "iputils-ping"],
  ["unzip", "xz-utils"],
  // The guest agent brings these two into images that lack them.
  ["busybox-static", "openssh-sftp-server"],
].flat();

/** For the build alone: packages that a user installs later are unpacked safely and whole. */
export const BUILD_DPKG_OPTIONS = [
  "force-unsafe-io",
  "path-exclude=/usr/share/doc/*",
  "path-include=/usr/share/doc/*/copyright",
  // The directories stay, because Java's packages fail without man1.
  "path-exclude=/usr/share/man/*/*",
  "path-exclude=/usr/share/info/*",
  "path-exclude=/usr/share/locale/*/*",
];

export const USER = { name: "user", id: 1000, groups: ["sudo", "docker"] };

/** These cannot work without privilege on the host, or would do harm. */
export const MASKED_UNITS = [
  ["sys-kernel-config.mount", "sys-kernel-debug.mount", "sys-kernel-tracing.mount"],
  ["sys-fs-fuse-connections.mount", "dev-hugepages.mount", "proc-sys-fs-binfmt_misc.automount"],
  ["systemd-modules-load.service", "systemd-binfmt.service", "systemd-firstboot.service"],
  ["getty.target", "console-getty.service", "getty-static.service"],
  // Debian would hide /tmp under a tmpfs, and delete what is old in it.
  ["tmp.mount", "systemd-tmpfiles-clean.timer"],
].flat();

/** Installed, and free to be enabled. Docker starts at the first use of docker.socket. */
export const DISABLED_UNITS = [
  ["docker.service", "containerd.service", "getty@.service", "remote-fs.target", "systemd-pstore.service"],
  ["apt-daily.timer", "apt-daily-upgrade.timer", "dpkg-db-backup.timer", "fstrim.timer"],
  // Ubuntu's.
  ["motd-news.timer", "e2scrub_all.timer"],
].flat();

/** Their packages start these at boot. Here they start when something calls them. */
export const ON_DEMAND_UNITS = ["dbus.service", "systemd-logind.service"];

export const FILES: Record<string, { text: string; mode?: number }> = {
  "etc/hostname": { text: "berth\n" },
  "etc/hosts": { text: "127.0.0.1\tlocalhost\n127.0.1.1\tberth\n::1\tlocalhost ip6-localhost ip6-loopback\n" },
  "etc/resolv.conf": { text: "" },
  // Empty, not absent: systemd takes an absent one for a first boot, and enables every unit again.
  "etc/machine-id": { text: "", mode: 0o444 },
  "etc/locale.conf": { text: "LANG=C.UTF-8\n" },
  "etc/sudoers.d/user": { text: `${USER.name} ALL=(ALL:ALL) NOPASSWD: ALL\n`, mode: 0o440 },
  "etc/pip.conf": {
    text: "[global]\nbreak-system-packages = true\nroot-user-action = ignore\ndisable-pip-version-check = true\n",
  },
  "usr/local/etc/npmrc": { text: "update-notifier=false\n" },
  "etc/tmpfiles.d/tmp.conf": {
    text: "# Nothing here is deleted, at boot or by age.\nd /tmp 1777 root root -\nd /var/tmp 1777 root root -\n",
  },
  "etc/systemd/journald.conf.d/berth.conf": {
    text: "[Journal]\nSystemMaxUse=64M\nSystemMaxFileSize=8M\nRuntimeMaxUse=8M\nReadKMsg=no\nAudit=\n",
  },
  "etc/docker/daemon.json": {
    text: `${JSON.stringify({ "log-opts": { "max-size": "10m", "max-file": "3" } }, null, 2)}\n`,
  },
};

export const REMOVED_PATHS = [
  "etc/apt/apt.conf.d/99mmdebstrap",
  "etc/dpkg/dpkg.cfg.d/99mmdebstrap",
  "var/lib/dbus/machine-id",
  "var/lib/systemd/random-seed",
];
