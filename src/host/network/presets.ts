import type { Logger } from "pino";
import { BerthError } from "../../contract/errors.ts";
import { compilePolicy, type PresetRules } from "../../contract/network/decide.ts";
import type { Policy } from "../../contract/network/policy.ts";
import { type Preset, parseRule } from "../../contract/network/rule.ts";
import { aptMirrors, type Mirrors, npmMirrors, pipMirrors } from "./mirrors.ts";

const SERVICES = {
  "@docker": [
    "registry-1.docker.io",
    "index.docker.io",
    "auth.docker.io",
    "production.cloudflare.docker.com",
    "production.cloudfront.docker.com",
    "docker-images-prod.6aa30f8b08e16409b46e0173d6de2f56.r2.cloudflarestorage.com",
  ],
  "@github": [
    "github.com",
    "github.com:22",
    "api.github.com",
    "codeload.github.com",
    "uploads.github.com",
    "raw.githubusercontent.com",
    "objects.githubusercontent.com",
    "release-assets.githubusercontent.com",
    "media.githubusercontent.com",
    "github-cloud.githubusercontent.com",
    "github-cloud.s3.amazonaws.com",
    "github-releases.githubusercontent.com",
    "pkg-containers.githubusercontent.com",
    "ghcr.io",
  ],
};

const CLIENTS = {
  "@apt": { read: aptMirrors, needs: "apt" },
  "@npm": { read: npmMirrors, needs: "npm" },
  "@pip": { read: pipMirrors, needs: "pip (python3-pip)" },
};
const MIRROR_PRESETS = ["@apt", "@npm", "@pip"] as const;

const ASK_AGAIN_MS = 10_000;

export interface Expansion extends Omit<Mirrors, "urls"> {
  rules: string[];
}

export interface Presets {
  expand(name: string): Promise<Expansion>;
  /** Like `expand`, but nothing if the host has no answer. */
  tryExpand(name: string): Promise<Expansion | undefined>;
  /** The policy as the gateway gets it, and what its presets stand for. Throws if a rule is malformed. */
  resolve(policy: Policy): Promise<{ policy: Policy; presets: PresetRules }>;
}

export function createPresets(options: {
  env: NodeJS.ProcessEnv;
  log: Logger;
  baseImage?: string | undefined;
}): Presets {
  const { env, log, baseImage } = options;
  // Asking a client takes up to a second, so each is asked once, when first needed.
  const asked = new Map<Preset, Promise<Mirrors | Error>>();

  async function expand(name: string): Promise<Expansion> {
    const rule = parseRule(name.startsWith("@") ? name : `@${name}`);
    if (rule.kind !== "preset") throw new Error(`${name} is not a preset`);
    const preset = rule.text;
    if (preset === "@docker" || preset === "@github") return { rules: SERVICES[preset], settings: [] };

    const { read, needs } = CLIENTS[preset];
    const failed = (cause: unknown): Error => {
      log.warn({ preset }, `cannot ask ${needs} on this host for its mirrors`);
      // It may only have been slow, or be installed by then.
      setTimeout(() => asked.delete(preset), ASK_AGAIN_MS).unref();
      return new Error(`cannot ask ${needs}`, { cause });
    };
    const answer = asked.get(preset) ?? read(env, baseImage).catch(failed);
    asked.set(preset, answer);
    const mirrors = await answer;
    if (mirrors instanceof Error || mirrors.urls.length === 0) {
      throw new BerthError(
        "unsupported",
        `${preset} takes its hosts from ${needs} on the server's host, which gave none`,
        {
          hint: `install and configure ${needs} there and restart the server, or allow the mirror by its name`,
          cause: mirrors instanceof Error ? mirrors : undefined,
        },
      );
    }
    return {
      rules: [...new Set(mirrors.urls.map((url) => url.host))],
      settings: mirrors.settings,
      debian: mirrors.debian,
    };
  }

  // Why is in the log, and `expand` tells whoever asks for the preset.
  const tryExpand = (name: string) => expand(name).catch(() => undefined);

  async function resolve(written: Policy) {
    // Open means at least what the presets allow, even where the host's mirrors have private addresses.
    const implied = written.mode === "open" ? MIRROR_PRESETS : [];
    // A closed machine's rules only shape its hints, so closing one never waits for a preset.
    const plain = (rules: string[]) => rules.filter((rule) => !rule.startsWith("@"));
    const policy: Policy =
      written.mode === "closed"
        ? { ...written, allow: plain(written.allow), deny: plain(written.deny), secrets: [], writes: undefined }
        : { ...written, allow: [...written.allow, ...implied] };

    const narrowed = [
      ...policy.secrets.flatMap((secret) => secret.rules),
      ...(policy.writes?.rules ?? []).map(({ rule }) => rule),
    ];
    const rules = [...policy.allow, ...policy.deny, ...narrowed].map(parseRule);
    const names = new Set(rules.filter((rule) => rule.kind === "preset").map((rule) => rule.text));
    // A machine outlives the host's client, and must still start. A preset that is not known allows nothing, and
    // where it was denied, nothing can be known to be safe.
    const unknown = (name: string) => (policy.deny.includes(name) ? ["*:*"] : []);
    const entries = await Promise.all(
      Array.from(names, async (name) => [name, (await tryExpand(name))?.rules ?? unknown(name)] as const),
    );
    const presets = Object.fromEntries(entries);
    compilePolicy(policy, presets);
    return { policy, presets };
  }

  return { expand, tryExpand, resolve };
}
