// What systemd is told about a home. docs/operations.md says what each unit does for an operator.
import { BerthError } from "../../contract/errors.ts";
import { DEFAULT_HOME, type Home } from "../../lib/home.ts";

export interface UnitNames {
  server: string;
  /** Runs nothing. Stopping it, as the host's shutdown does, shuts the machines down. */
  machines: string;
}

export function unitNames(home: Home): UnitNames {
  const stem = home.root === DEFAULT_HOME ? "berth" : `berth-${home.tag}`;
  return { server: `${stem}.service`, machines: `${stem}-machines.service` };
}

export interface UnitPlan {
  home: Home;
  poolDirectory: string | undefined;
  environmentFile: string;
  node: string;
  /** The directory of the built programs. */
  programs: string;
}

/** The text of each unit, by its name. */
export function unitFiles({ home, poolDirectory, environmentFile, node, programs }: UnitPlan): Record<string, string> {
  const names = unitNames(home);
  const paths = [home.root, programs, ...(poolDirectory ? [poolDirectory] : [])];
  for (const path of [...paths, node]) requirePlain(path);
  const header = (
    description: string,
  ) => `# Written by \`berth setup\`, which overwrites it. Change it with \`systemctl edit\`.
[Unit]
Description=${description} (${literal(home.root)})
RequiresMountsFor=${paths.map(quoted).join(" ")}`;
  const environment = `Environment=${quoted(`BERTH_HOME=${home.root}`)}`;

  return {
    [names.server]: `${header("Berth's server")}
Wants=network-online.target ${names.machines}
After=network-online.target
StartLimitIntervalSec=0

# No PrivateTmp, ProtectSystem or the like: the server's mounts must be the host's, as machines outlive it.
[Service]
Type=exec
${environment}
EnvironmentFile=-${literal(environmentFile)}
ExecStart=${quoted(node)} ${quoted(`${programs}/server.js`)}
StandardOutput=append:${literal(home.serverLog)}
Restart=on-failure
RestartSec=3
# Machines and the gateway are in cgroups of their own, which this does not reach.
KillMode=mixed
OOMPolicy=continue
LimitNOFILE=1048576
TasksMax=infinity

[Install]
WantedBy=multi-user.target
`,
    [names.machines]: `${header("Berth's machines")}
# So it stops first, while the server can still store the last output of commands.
After=${names.server}
# A restart would shut everything down, and start nothing.
RefuseManualStart=yes

[Service]
Type=oneshot
RemainAfterExit=yes
${environment}
ExecStop=${quoted(node)} ${quoted(`${programs}/cli.js`)} down --for-systemd
TimeoutStopSec=10min
`,
  };
}

const literal = (text: string) => text.replaceAll("%", "%%");
const quoted = (text: string) => `"${literal(text)}"`;

/** Each of systemd's settings has its own rules for these, and some have none. */
function requirePlain(path: string): void {
  if (!/[\p{Cc}"'\\$*?[]|\s$/u.test(path)) return;
  throw new BerthError("invalid_argument", `a systemd unit cannot name the path ${JSON.stringify(path)}`, {
    hint: "use a path without quotes, backslashes, control characters, $, *, ? or [",
  });
}

/** How the server reaches and trusts other hosts, and where it serves previews. */
const CARRIED = /^((https?|no)_proxy|(HTTPS?|NO)_PROXY|NODE_EXTRA_CA_CERTS|SSL_CERT_(FILE|DIR)|BERTH_PREVIEW_DOMAIN)$/;

/** The environment file with `env`'s settings laid over it. sudo drops variables, so only an empty one removes a line. */
export function carryOver(stored: string, env: NodeJS.ProcessEnv): string {
  let lines = stored.split("\n").filter(Boolean);
  for (const [name, value = ""] of Object.entries(env).filter(([each]) => CARRIED.test(each))) {
    const line = `${name}="${value.replace(/[\r\n]/g, " ").replace(/["\\$`]/g, "\\$&")}"`;
    if (lines.includes(line)) continue;
    lines = [...lines.filter((other) => !other.startsWith(`${name}=`)), ...(value ? [line] : [])];
  }
  return lines.map((line) => `${line}\n`).join("");
}
