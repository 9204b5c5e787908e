// The scripts that start a machine. They run under the bundled busybox, so an image needs no shell of its own.

import { INSTALL_SCRIPT } from "../../contract/guest/installer.ts";
import {
  BOOT_SIGNAL,
  BUSYBOX,
  LISTENER_FD,
  POWER_OFF_SIGNAL,
  SYSTEMD_PATHS,
  TOOLS_DIRECTORY,
} from "../../contract/guest/layout.ts";
import { REPORT_SCRIPT } from "./report-script.ts";

/** The argv of a machine's PID 1. */
export const GUEST_INIT: string[] = [BUSYBOX, "sh", `${TOOLS_DIRECTORY}/init`];

/** A bundled program, under a copy of the loader whose name is what `ps` shows. */
function bundled(name: string, program: string): string[] {
  const libraries = `${TOOLS_DIRECTORY}/lib`;
  return [`${libraries}/${name}`, "--inhibit-cache", "--library-path", libraries, `${libraries}/${program}`];
}

export const LOADER_NAMES = ["berth-agent", "berth-sftp", "berth", "berth-desktop"];

/** The argv of an SFTP server on stdin and stdout, for any image. */
export const SFTP_SERVER: string[] = bundled("berth-sftp", "sftp-server");

const QUIET_VARIABLES = ["BUN_RUNTIME_TRANSPILER_CACHE_PATH=0", "BUN_ENABLE_CRASH_REPORTING=0", "DO_NOT_TRACK=1"];

const AGENT_VARIABLES = [
  // Bun looks for its settings in the home and working directories.
  `HOME=${TOOLS_DIRECTORY}`,
  ...QUIET_VARIABLES,
  // The engine starts these threads on demand, and aborts if the machine is at its limit on processes.
  "BUN_JSC_useConcurrentJIT=0",
  "BUN_JSC_useConcurrentGC=0",
  "BUN_JSC_numberOfGCMarkers=1",
  "BUN_JSC_useWarmUpMarkedBlocks=0",
  // The agent mostly makes system calls, so the optimising compilers would cost memory and pauses for little.
  "BUN_JSC_useDFGJIT=0",
  "UV_THREADPOOL_SIZE=4",
];

// Nothing here is called "bun", so that a user's `pkill -f bun` spares the agent.
const AGENT = [...bundled("berth-agent", "engine"), "--smol", "--no-env-file", "--no-install", "./agent.js"];

const INIT = `# PID 1. It reaps orphans until the agent tells it to become systemd, or to halt.
boot() {
  export container="\${container:-berth}"
  for systemd in ${SYSTEMD_PATHS.join(" ")}; do
    # The clock runs on while a machine sleeps, so watchdogs would kill their units when it wakes.
    [ -x $systemd ] && exec $systemd systemd.service_watchdogs=no ${LISTENER_FD}<&-
  done
}
trap 'wanted=1' ${BOOT_SIGNAL}
trap 'exit 0' ${POWER_OFF_SIGNAL}
umask 022
wanted= keeper=
while :; do
  [ -n "$wanted" ] && boot
  wanted=
  if [ -z "$keeper" ] || ! kill -0 $keeper 2>/dev/null; then
    ${BUSYBOX} sh ${TOOLS_DIRECTORY}/keep &
    keeper=$!
  fi
  [ -n "$wanted" ] || wait $keeper
done
`;

const KEEP = `# Starts the agent again whenever it ends. A shell that cannot fork exits, so this one then starts over.
# It cannot fork a sleep either, but it can wait on a terminal at which nobody types.
trap 'read -t 0.1 <>/dev/ptmx; exec ${BUSYBOX} sh ${TOOLS_DIRECTORY}/keep' EXIT
cd ${TOOLS_DIRECTORY}
while :; do
  ${BUSYBOX} env -i ${AGENT_VARIABLES.join(" ")} ${AGENT.join(" ")}
  ${BUSYBOX} sleep 0.05
done
`;

const script = (
  name: string,
  bundle: string,
) => `# \`${name}\` in a machine. The settings of a project in the working directory are not for it.
${QUIET_VARIABLES.join(" ")} exec ${bundled(name, "engine").join(" ")} \\
  --config=${TOOLS_DIRECTORY}/client.toml --no-env-file --no-install ${TOOLS_DIRECTORY}/${bundle} -- "$@"
`;

export const SCRIPTS = {
  berth: script("berth", "client.js"),
  desktop: script("berth-desktop", "desktop.js"),
  "client.toml": "",
  init: INIT,
  keep: KEEP,
  "install-packages": INSTALL_SCRIPT,
  "report.bash": REPORT_SCRIPT,
};
