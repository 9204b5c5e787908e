// Commands that take all that a machine may have of something. Each writes what stopped it to `REPORT`, and carries on.
// Run them only in a machine of `SMALL`'s size.
import type { Machine } from "@berth/sdk";

export const SMALL = { cpus: 0.5, memory: "256M", disk: "64M", pids: 128 };
export const FLOOD_BYTES = 300_000_000;
export const CONNECTIONS = 3000;

const REPORT = "/run/report";

/** Empty until the load has met its limit. It starts no process, since the machine may have none to spare. */
export const reportOf = (machine: Machine): Promise<string> =>
  machine.files.readText(REPORT).then(
    (text) => text.trim(),
    (error: { code?: string }) => (error.code === "file_not_found" ? "" : Promise.reject(error)),
  );

const bash = (script: string): string[] => ["bash", "-c", script];

export const LOADS = {
  forks: [
    "perl",
    "-e",
    `my ($first, $told) = ($$, 0);
    while (1) { next if defined fork || $$ != $first || $told++; my $why = "$!"; open my $to, ">", "${REPORT}"; print $to $why }`,
  ],
  memory: bash(`while :; do tail /dev/zero; echo $? >> ${REPORT}; done`),
  disk: bash(`why=$(cat /dev/zero 2>&1 > filler); echo $why > ${REPORT}
    while :; do cat /dev/zero > filler 2> /dev/null; sync filler; done`),
  output: bash(`yes | head -c ${FLOOD_BYTES}; echo flooded > ${REPORT}; exec yes`),
  /** To a server that speaks first. The report is the number that it greeted. */
  connections: (host: string, port: number): string[] => [
    "python3",
    "-c",
    `import resource, socket, time
resource.setrlimit(resource.RLIMIT_NOFILE, (${CONNECTIONS + 100},) * 2)
address, held = socket.gethostbyname("${host}"), []
def greeted(each):
    try: return each.recv(100) != b""
    except ConnectionError: return False
for _ in range(${CONNECTIONS}):
    try: held.append(socket.create_connection((address, ${port})))
    except ConnectionError: pass
with open("${REPORT}", "w") as report: print(sum(map(greeted, held)), file=report)
time.sleep(600)`,
  ],
};
