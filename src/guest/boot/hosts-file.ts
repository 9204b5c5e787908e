const MARK = "# this machine's name, kept by Berth";

/** /etc/hosts with one line for the machine's name, and with `localhost`. Every other line stays as it is. */
export function withHostname(hosts: string, hostname: string): string {
  const lines = hosts === "" ? [] : hosts.replace(/\n$/, "").split("\n");
  if (!lines.some((line) => /^[^#]*\slocalhost(\s|$)/.test(line) && !line.endsWith(MARK))) {
    lines.unshift("127.0.0.1\tlocalhost", "::1\tlocalhost ip6-localhost ip6-loopback");
  }
  const ours = `127.0.1.1\t${hostname} ${MARK}`;
  const at = lines.findIndex((line) => line.endsWith(MARK));
  if (at < 0) lines.push(ours);
  else lines[at] = ours;
  return `${lines.join("\n")}\n`;
}
