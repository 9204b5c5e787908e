// How each coding agent is started. The flags are those of the versions in the `agents` image.
import type { AgentName } from "../../contract/api/agents.ts";

/** A variable that an agent reads an API key from, and the host that it sends the key to. */
export interface Key {
  variable: string;
  host: string;
}

export interface Run {
  prompt: string;
  unattended: boolean;
  /** The user's own. */
  args: string[];
  /** Its working directory, with links resolved. */
  directory: string;
  /** The machine's and the command's variables, with a placeholder for each secret. */
  env: Record<string, string>;
}

export interface Agent {
  package: string;
  /** The usual ones, of which the first is suggested. */
  keys: [Key, ...Key[]];
  /** Every variable that will do. */
  accepts: RegExp;
  /** Shell that answers its first-run questions, as its user and in its directory. It holds nothing of the request. */
  prepare?: string;
  start(run: Run): { args: string[]; env?: Record<string, string>; stdin?: string };
}

const ANTHROPIC = { variable: "ANTHROPIC_API_KEY", host: "api.anthropic.com" };
const OPENAI = { variable: "OPENAI_API_KEY", host: "api.openai.com" };
const GEMINI = { variable: "GEMINI_API_KEY", host: "generativelanguage.googleapis.com" };
const ANY_PROVIDER: Pick<Agent, "keys" | "accepts"> = {
  keys: [ANTHROPIC, OPENAI, GEMINI],
  accepts: /_API_KEY$|^ANTHROPIC_O?AUTH_TOKEN$/,
};

/** Claude Code has no flag for these. It knows an approved key by its last 20 characters. */
const PREPARE_CLAUDE = `
const fs = require("fs"), { env } = process;
const file = (env.CLAUDE_CONFIG_DIR || env.HOME) + "/.claude.json";
const state = fs.existsSync(file) ? JSON.parse(fs.readFileSync(file, "utf8")) : {};
state.hasCompletedOnboarding = true;
((state.projects ??= {})[process.cwd()] ??= {}).hasTrustDialogAccepted = true;
const approved = ((state.customApiKeyResponses ??= {}).approved ??= []), key = env.ANTHROPIC_API_KEY?.slice(-20);
if (key && !approved.includes(key)) approved.push(key);
fs.writeFileSync(file + ".berth", JSON.stringify(state, null, 2), { mode: 0o600 });
fs.renameSync(file + ".berth", file);`;

/** Its terminal takes a key from the environment only for a provider that is declared. JSON's strings are TOML's too. */
function codexProvider(env: Run["env"]): string[] {
  const variable = ["OPENAI_API_KEY", "CODEX_API_KEY"].find((name) => env[name]);
  if (!variable) return [];
  const url = JSON.stringify(env.OPENAI_BASE_URL || `https://${OPENAI.host}/v1`);
  return ['model_provider="berth"', `model_providers.berth={name="OpenAI",base_url=${url},env_key="${variable}"}`];
}

export const AGENTS: Record<AgentName, Agent> = {
  claude: {
    package: "@anthropic-ai/claude-code",
    keys: [ANTHROPIC],
    accepts: /^(ANTHROPIC_API_KEY|ANTHROPIC_AUTH_TOKEN|CLAUDE_CODE_OAUTH_TOKEN)$/,
    prepare: `node -e '${PREPARE_CLAUDE}'`,
    start: ({ prompt, unattended, args }) => ({
      args: [...(unattended ? ["--print", "--dangerously-skip-permissions"] : []), ...args, "--", prompt],
      // As root, it skips permissions only if it is told that it is in a sandbox.
      env: { IS_SANDBOX: "1" },
    }),
  },
  codex: {
    package: "@openai/codex",
    keys: [OPENAI],
    accepts: /^(OPENAI|CODEX)_API_KEY$/,
    start({ prompt, unattended, args, directory, env }) {
      const settings = [...codexProvider(env), `projects={${JSON.stringify(directory)}={trust_level="trusted"}}`];
      const mode = unattended ? ["exec", "--dangerously-bypass-approvals-and-sandbox", "--skip-git-repo-check"] : [];
      return { args: [...mode, ...settings.flatMap((setting) => ["--config", setting]), ...args, "--", prompt] };
    },
  },
  gemini: {
    package: "@google/gemini-cli",
    keys: [GEMINI],
    accepts: /^(GEMINI|GOOGLE)_API_KEY$/,
    start: ({ prompt, unattended, args }) => ({
      args: [...(unattended ? ["--yolo", `--prompt=${prompt}`] : [`--prompt-interactive=${prompt}`]), ...args],
      env: { GEMINI_CLI_TRUST_WORKSPACE: "true" },
    }),
  },
  opencode: {
    package: "opencode-ai",
    ...ANY_PROVIDER,
    start: ({ prompt, unattended, args, env }) => ({
      args: unattended ? ["run", "--auto", ...args] : [`--prompt=${prompt}`, ...args],
      // As an argument of `run`, it would reach the model in quotes and with escapes.
      stdin: unattended ? prompt : undefined,
      // Its own name for Google's key.
      env: env.GEMINI_API_KEY ? { GOOGLE_GENERATIVE_AI_API_KEY: env.GEMINI_API_KEY } : undefined,
    }),
  },
  pi: {
    package: "@earendil-works/pi-coding-agent",
    ...ANY_PROVIDER,
    // It never asks before it uses a tool. --approve trusts the project's own settings.
    start: ({ prompt, unattended, args }) => ({
      args: ["--approve", ...(unattended ? ["--print"] : []), ...args, "--", prompt],
    }),
  },
};

/** A leading space keeps an agent from taking the prompt for a subcommand, a flag, a file or a shell escape. */
export function asText(prompt: string): string {
  return /^[-@!]|^[\w-]+$/.test(prompt) ? ` ${prompt}` : prompt;
}
