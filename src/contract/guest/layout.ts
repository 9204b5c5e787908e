/** Where the host mounts the agent and its tools, read-only, in every machine. */
export const TOOLS_DIRECTORY = "/.berth";

export const BUSYBOX = `${TOOLS_DIRECTORY}/busybox`;

/** What PID 1 inherits from the host, and hands to the agent: a listening socket, a serial port, or a pipe to read. */
export const LISTENER_FD = 3;

/** With a pipe to read, the one to write. */
export const LINE_OUT_FD = 4;

/** The image's own variables, if it has any. */
export const IMAGE_FILE = "/.berth-image.json";

/** Where systemd is, in an image that has it. */
export const SYSTEMD_PATHS = ["/usr/lib/systemd/systemd", "/lib/systemd/systemd"];

/** Tells the init script to become systemd: SIGUSR1. */
export const BOOT_SIGNAL = 10;

/** Tells systemd, or the init script, to halt: SIGRTMIN+4. */
export const POWER_OFF_SIGNAL = 38;

/** `berth` in a machine, and the script on its PATH that leads there. A user's own, in /usr/local/bin, comes first. */
export const CLIENT = { script: `${TOOLS_DIRECTORY}/berth`, onPath: "/usr/bin/berth" };

const REPORT_SCRIPT = `${TOOLS_DIRECTORY}/report.bash`;

/** What has bash report its commands: values for `BASH_ENV` and `PROMPT_COMMAND`, and the variable with the agent's process id. */
export const REPORTING = { script: REPORT_SCRIPT, prompt: `. ${REPORT_SCRIPT} 2>/dev/null`, starter: "BERTH_STARTER" };
