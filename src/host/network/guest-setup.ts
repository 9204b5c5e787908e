import { GATEWAY_ADDRESS } from "../../contract/network/addresses.ts";
import { compilePolicy } from "../../contract/network/decide.ts";
import type { Policy } from "../../contract/network/policy.ts";
import { readImageSources, sourcesAtHost } from "./apt-sources.ts";
import { gitCredentials } from "./git-credentials.ts";
import type { Presets } from "./presets.ts";

export interface GuestFile {
  path: string;
  content: string;
  mode?: number;
  /** Add the content to the file unless it is there already, and keep the rest. */
  append?: boolean;
}

export interface GuestSetup {
  files: GuestFile[];
  env: Record<string, string>;
}

const BUNDLE = "/etc/ssl/certs/ca-certificates.crt";
const ADDED = "/etc/berth/ca.crt";
const NPMRC = "/etc/berth/npmrc";
const APT_SOURCES = "/etc/berth/sources.list";
const GITCONFIG = "/etc/berth/gitconfig";
const NOTICE = "# Written by Berth at each boot and each change of network rules.\n";

/** For clients that bring their own list of authorities. */
const trustVariables = (bundle: string, added: string) => ({
  SSL_CERT_FILE: bundle,
  REQUESTS_CA_BUNDLE: bundle,
  PIP_CERT: bundle,
  NODE_EXTRA_CA_CERTS: added,
});

const assignments = (env: Record<string, string>) => Object.entries(env).map(([name, value]) => `${name}=${value}`);

/** For `docker run $(cat /etc/berth/docker-trust) IMAGE`. Mounted elsewhere, it leaves the image's bundle writable. */
function dockerFlags(): string {
  const inside = "/etc/berth/ca-bundle.crt";
  const env = { ...trustVariables(inside, inside), CURL_CA_BUNDLE: inside, GIT_SSL_CAINFO: inside };
  return [`--volume=${BUNDLE}:${inside}:ro`, ...assignments(env).map((each) => `--env=${each}`), ""].join("\n");
}

/**
 * What a machine's clients need under a policy. It returns the same paths for every policy, so writing them also
 * undoes what an earlier one set. It holds placeholders and never a secret's value.
 */
export async function guestSetup(
  written: Policy,
  host: { authorities: string[]; presets: Presets; imageRoot?: string | undefined },
): Promise<GuestSetup> {
  const { policy, presets } = await host.presets.resolve(written);
  const expansionOf = async (name: string) => (presets[name] ? host.presets.tryExpand(name) : undefined);
  const [apt, npm, pip] = await Promise.all(["@apt", "@npm", "@pip"].map(expansionOf));
  const sources = apt && host.imageRoot ? sourcesAtHost(await readImageSources(host.imageRoot), apt.debian) : undefined;
  const lines = (all: string[]) => NOTICE + all.map((line) => `${line}\n`).join("");
  // The same under all rules, so that a new rule reaches shells that are open, and restarts no service.
  const env = { ...trustVariables(BUNDLE, ADDED), NPM_CONFIG_GLOBALCONFIG: NPMRC };
  const kept = Object.keys(env);

  const files: GuestFile[] = [
    { path: "/etc/resolv.conf", content: lines([`nameserver ${GATEWAY_ADDRESS}`]) },
    { path: ADDED, content: host.authorities.join("") },
    // In the bundle for now, and where update-ca-certificates will find them when it next rewrites the bundle.
    ...host.authorities.flatMap((content, i) => [
      { path: BUNDLE, content, append: true },
      { path: `/usr/local/share/ca-certificates/berth-${i}.crt`, content },
    ]),
    {
      path: "/etc/systemd/system.conf.d/berth-network.conf",
      content: lines(["[Manager]", `DefaultEnvironment=${assignments(env).join(" ")}`]),
    },
    { path: "/etc/sudoers.d/berth-network", content: lines([`Defaults env_keep += "${kept.join(" ")}"`]), mode: 0o440 },
    { path: "/etc/berth/docker-trust", content: dockerFlags() },
    // Each is the client's lowest-ranking file, so the user's own settings win.
    { path: NPMRC, content: lines(["update-notifier=false", ...(npm?.settings ?? [])]) },
    { path: "/etc/xdg/pip/pip.conf", content: lines(["[global]", `cert = ${BUNDLE}`, ...(pip?.settings ?? [])]) },
    { path: APT_SOURCES, content: NOTICE + (sources ?? "") },
    {
      path: "/etc/apt/apt.conf.d/00berth-mirror",
      content: lines(sources ? [`Dir::Etc::SourceList "${APT_SOURCES}";`] : []),
    },
    { path: GITCONFIG, content: NOTICE + gitCredentials(compilePolicy(policy, presets).secrets) },
    { path: "/etc/gitconfig", content: `[include]\n\tpath = ${GITCONFIG}\n`, append: true },
  ];
  const placeholders = Object.fromEntries(written.secrets.map(({ variable, placeholder }) => [variable, placeholder]));
  return { files, env: { ...env, ...placeholders } };
}
