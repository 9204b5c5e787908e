import { expect } from "vitest";
import { sh, test } from "../harness/index.ts";

const GENERATORS = "/etc/systemd/system-generators";

/** At a boot it rings the alarm that systemd sets on its generators, as 90 s of sleep or starvation would. */
const SLOW = `#!/bin/sh
[ -e /run/booted ] || pkill -ALRM '^.sd-'
mkdir "$1/multi-user.target.wants"
printf '[Service]\\nType=oneshot\\nExecStart=touch /run/booted\\n' > "$1/made.service"
ln -s ../made.service "$1/multi-user.target.wants"
`;

test("a machine outlasts systemd's deadline for generators, and gets the units that they make", async ({ machine }) => {
  await sh(machine, `systemctl is-system-running --wait; mkdir -p ${GENERATORS}`);
  await machine.files.write(`${GENERATORS}/slow`, SLOW);
  await sh(machine, `chmod +x ${GENERATORS}/slow`);
  await machine.restart();
  expect(await sh(machine, "systemctl is-system-running --wait; ls /run/booted")).toBe("running\n/run/booted");

  // A reload deletes what they made, and systemd runs them itself.
  const made = "find /run/systemd/generator* ! -type d | sort";
  const atBoot = await sh(machine, made);
  expect(atBoot).toContain("made.service");
  expect(await sh(machine, `systemctl daemon-reload; ${made}`)).toBe(atBoot);
});
