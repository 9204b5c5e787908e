// The script that installs packages in a machine, and what core reads of its output.
import { BUSYBOX, TOOLS_DIRECTORY } from "./layout.ts";

/** Add `--recommends` if wanted, and then each package's `text`. */
export const INSTALL_COMMAND = [BUSYBOX, "sh", `${TOOLS_DIRECTORY}/install-packages`];

/** Where an install leaves notes, so that a later look at what is installed need start no package manager. */
export const NOTES_DIRECTORY = "/var/lib/berth";

export const TRYING = "berth: installing";
export const FAILED = "berth: cannot install";

export const INSTALL_SCRIPT = `# Installs packages, each given as MANAGER:NAME. One that fails does not keep the others out.
set -f
exec 2>&1
cd /
export DEBIAN_FRONTEND=noninteractive PIP_BREAK_SYSTEM_PACKAGES=1 PIP_ROOT_USER_ACTION=ignore
recommends=--no-install-recommends status=0
[ "$1" = --recommends ] && recommends= && shift
mkdir -p ${NOTES_DIRECTORY}

apt_has() { command -v apt-get; }
apt_before() {
  # The last boot may have ended half-way through an install. By its path, as this shell has a dpkg of its own.
  [ -z "$(ls /var/lib/dpkg/updates)" ] || /usr/bin/dpkg --force-confold --configure -a
  apt-get -q update
}
apt_install() {
  apt-get -q -y $recommends --allow-downgrades -o APT::Cmd::Pattern-Only=true -o DPkg::Lock::Timeout=600 \\
    -o Dpkg::Use-Pty=0 -o Dpkg::Options::=--force-confold install -- "$@"
}
apt_after() { :; }

pip_has() { python3 -c 'import pip'; }
pip_before() { :; }
pip_install() { python3 -m pip install --no-input --disable-pip-version-check --progress-bar off -- "$@"; }
pip_after() { python3 -c 'import sys; print("\\n".join(sys.path))' >${NOTES_DIRECTORY}/pip-paths; }

npm_has() { command -v npm; }
npm_before() { :; }
npm_install() { npm install --global --no-audit --no-fund -- "$@"; }
npm_after() { npm root --global >${NOTES_DIRECTORY}/npm-paths; }

attempt() {
  echo "${TRYING} $*"
  if $has; then \${manager}_install "$@"; else echo "E: the machine has no $manager"; false; fi
}

for manager in apt pip npm; do
  names= count=0
  for package; do
    case $package in $manager:*) names="$names \${package#*:}" count=$((count + 1)) ;; esac
  done
  [ $count = 0 ] && continue
  has=false
  \${manager}_has >/dev/null 2>&1 && has=true && \${manager}_before
  if [ $count = 1 ] || ! attempt $names; then
    for name in $names; do
      attempt "$name" || { status=1; echo; echo "${FAILED} $manager:$name"; }
    done
  fi
  $has && \${manager}_after
done
exit $status
`;
