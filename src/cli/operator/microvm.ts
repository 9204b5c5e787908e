// The microVM tier, as `setup` and `doctor` see it.
import { type Finding, ok, warn } from "../../host/requirements/findings.ts";
import { installMicrovm } from "../../host/runtimes/microvm/install.ts";
import { describeInstallation, MICROVM_PACKAGES, readInstallation } from "../../host/runtimes/microvm/installation.ts";
import type { Home } from "../../lib/home.ts";
import { note, step, warning } from "../text/steps.ts";
import { inClone } from "./installation.ts";
import type { Part } from "./setup-parts.ts";

export const MICROVM_PART: Part = {
  packages: MICROVM_PACKAGES,
  async bring({ home, pool }) {
    step("Fetching a kernel for microVMs from Debian, and trying to boot it");
    const installation = await installMicrovm({ home, poolRoot: pool.root, source: inClone(".") });
    (installation.whyNotKvm ? warning : note)(describeInstallation(installation));
  },
};

export async function examineMicrovm(home: Home): Promise<Finding[]> {
  const installation = await readInstallation(home);
  if (!installation) return [];
  const message = describeInstallation(installation);
  const fix = "give this host working virtualisation (nested, if it is a VM), then: sudo berth setup --with microvm";
  return [installation.whyNotKvm ? warn("microvm", message, fix) : ok("microvm", message)];
}
