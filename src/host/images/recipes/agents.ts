import { link, rm, symlink } from "node:fs/promises";
import { join } from "node:path";
import { IMAGE_FILE } from "../../../contract/guest/layout.ts";
import { GiB } from "../../../contract/units.ts";
import { allEnded } from "../../../lib/waiting.ts";
import { imageFile } from "../image-file.ts";
import { BASE_IMAGE } from "../store.ts";
import type { Recipe } from "./recipe.ts";
import { aptInstall, npmInstall, writeFiles } from "./steps.ts";

/** Pinned, since `berth agent` depends on their flags and settings. */
const PACKAGES = [
  "@anthropic-ai/claude-code@2.1.358",
  "@openai/codex@0.177.3",
  "@google/gemini-cli@0.72.0",
  "opencode-ai@1.19.5",
  "@earendil-works/pi-coding-agent@1.10.0",
];

/** No telemetry and no update checks. A machine's own variables and each user's settings win over all of these. */
const VARIABLES = {
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
  CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL: "1",
  DISABLE_AUTOUPDATER: "1",
  OPENCODE_DISABLE_AUTOUPDATE: "1",
  OPENCODE_DISABLE_MODELS_FETCH: "1",
  OPENCODE_DISABLE_LSP_DOWNLOAD: "1",
  PI_OFFLINE: "1",
};
const CODEX_SETTINGS = `check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
# With this on, each start downloads a catalogue.
features.plugins = false
`;
const GEMINI_SETTINGS = {
  general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
  privacy: { usageStatisticsEnabled: false },
  security: { auth: { selectedType: "gemini-api-key" } },
};

/** Does what these two packages' install scripts would, as no package's script runs on the host. */
async function placePrograms(modules: string): Promise<void> {
  const claude = join(modules, "@anthropic-ai/claude-code");
  const opencode = join(modules, "opencode-ai");
  // An image may move to another host, so it gets the build that runs on every x86-64 processor.
  const portable = process.arch === "x64" ? "x64-baseline" : process.arch;
  const programs = {
    [`${claude}/bin/claude.exe`]: `${claude}/node_modules/@anthropic-ai/claude-code-linux-${process.arch}/claude`,
    [`${opencode}/bin/opencode.exe`]: `${opencode}/node_modules/opencode-linux-${portable}/bin/opencode`,
  };
  for (const [standIn, program] of Object.entries(programs)) {
    await rm(standIn);
    await link(program, standIn);
  }
  await rm(`${opencode}/node_modules`, { recursive: true });
}

export const agents: Recipe = {
  summary: "the base image with Claude Code, Codex, Gemini CLI, opencode and pi",
  from: BASE_IMAGE,
  bytes: 2 * GiB,
  async make(build) {
    build.onProgress("installing the agents");
    // pi would download fd from GitHub at its first start.
    await allEnded([npmInstall(build, PACKAGES), aptInstall(build, ["fd-find"])]);
    await symlink("/usr/bin/fdfind", join(build.root, "usr/local/bin/fd"));
    await placePrograms(join(build.root, "usr/local/lib/node_modules"));
    await writeFiles(build.root, {
      [IMAGE_FILE]: { text: imageFile(VARIABLES) },
      "etc/codex/config.toml": { text: CODEX_SETTINGS },
      "etc/gemini-cli/system-defaults.json": { text: `${JSON.stringify(GEMINI_SETTINGS, null, 2)}\n` },
    });
  },
};
